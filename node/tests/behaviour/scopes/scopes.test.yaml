tests:
  an uncaught fault suspends at its step, and resume runs that step again:
    - { publish: go, body: { run: uncaught } }
    - expect: { instances: [{ state: suspended, reason: ExpressionError }] }
    - restart: true
    - resume: uncaught
    - expect: { instances: [{ state: suspended }], log: [before] }
    - { resume: uncaught, set: { divisor: 2 } }
    - expect: { instances: [{ state: completed, variables: { share: 5 } }], log: [before, after 2] }

  skip goes on after the step:
    - { publish: go, body: { run: uncaught } }
    - { resume: uncaught, skip: true }
    - expect: { instances: [{ state: completed }], log: [before, after 0] }

  the nearest handler of a fault takes it, and may throw it again:
    - { publish: go, body: { run: handlers, fault: Green } }
    - { publish: go, body: { run: handlers, fault: Blue } }
    - { publish: go, body: { run: handlers, fault: Pink } }
    - expect:
        log: [inner Green, went on, "outer Blue: on purpose", "outer Pink: on purpose"]

  an atomic scope commits nothing until it ends, and resumes from its start:
    - { publish: go, body: { run: atomic } }
    - expect: { instances: [{ state: suspended, variables: { count: 0 } }], attempts: { out: 0 } }
    - { resume: atomic, set: { fails: false } }
    - expect: { log: [count 1], sent: { out: 1 } }

  an atomic scope is rolled back before its handler runs:
    - { publish: go, body: { run: atomic-caught } }
    - expect: { log: [count 0], attempts: { out: 0 }, instances: [{ state: completed }] }

  a timeout cancels a request, and its late response is suspended:
    - { answer: partner, with: [{ body: { late: true }, after: 20s }] }
    - { publish: go, body: { run: timeout } }
    - advance: 10s
    - expect: { log: [late], instances: [{ state: completed }] }
    - advance: 1m
    - expect: { messages: [{ state: suspended, reason: Unclaimed }] }

  a timeout withdraws a request that has not started:
    - stop: partner
    - { publish: go, body: { run: timeout } }
    - advance: 10s
    - start: partner
    - expect: { log: [late], attempts: { partner: 0 }, messages: [] }

  a response in time wins however late the instance runs:
    - { answer: partner, with: [{ body: {}, after: 5s }] }
    - { publish: go, body: { run: timeout } }
    - suspend: timeout
    - advance: 1h
    - resume: timeout
    - expect: { log: [answered] }

  an uncaught timeout suspends, and resume starts it afresh:
    - { publish: go, body: { run: overdue } }
    - advance: 12s
    - expect: { instances: [{ state: suspended, reason: Timeout }] }
    - resume: overdue
    - advance: 3s
    - expect: { instances: [{ state: completed }] }

  a scope retries, suspends, and starts a fresh count on resume:
    - { answer: partner, with: [{ status: 500 }] }
    - { publish: go, body: { run: retry } }
    - advance: 1h
    - expect:
        attempts: { partner: [{ at: 0s }, { at: 1m }, { at: 2m }] }
        instances: [{ state: suspended, reason: DeliveryFailed }]
        messages: []
    - { answer: partner, with: [{ status: 500 }, { status: 500 }, { status: 200 }] }
    - resume: retry
    - advance: 1h
    - expect: { attempts: { partner: 6 }, instances: [{ state: completed }] }

  after its last retry a scope's own handler takes the fault:
    - { publish: go, body: { run: retry-then-catch } }
    - advance: 1d
    - expect: { log: ["gave up at 2030-01-01T02:00:00Z"] }

  a caught fault cancels the other branches:
    - stop: partner
    - { publish: go, body: { run: siblings } }
    - advance: 1s
    - start: partner
    - expect: { log: [cancelled], attempts: { partner: 0 }, messages: [] }

  a fault from HTTP has the status and the body:
    - { answer: partner, with: [{ status: 402, body: declined }, { body: "<oops>" }] }
    - { publish: go, body: { run: status } }
    - { publish: go, body: { run: status } }
    - expect: { log: [ask 402 declined, unreadable], messages: [] }

  resume sends what failed, whatever its variable holds by then:
    - { answer: partner, with: [{ status: 500 }, { status: 200 }] }
    - { publish: go, body: { run: shared-variable } }
    - resume: shared-variable
    - expect: { attempts: { partner: [{ body: { n: 1 } }, { body: { n: 2 } }, { body: { n: 1 }, repeat: true }] } }

  unless an operator has set that variable:
    - { answer: partner, with: [{ status: 500 }, { status: 200 }] }
    - { publish: go, body: { run: shared-variable } }
    - { resume: shared-variable, set: { go: { n: 3 } } }
    - expect: { sent: { partner: [{ body: { n: 2 } }, { body: { n: 3 }, repeat: false }] } }

  a late turn runs branches in the order of time:
    - { answer: partner, with: [{ after: 1s }] }
    - { publish: go, body: { run: race } }
    - suspend: race
    - advance: 1m
    - resume: race
    - expect: { log: [undo], messages: [] }

  time that runs out during a suspension does not keep the step from running again:
    - { answer: partner, with: [{ status: 500 }, { body: {} }] }
    - { publish: go, body: { run: timeout } }
    - advance: 1h
    - resume: timeout
    - expect: { log: [answered] }
