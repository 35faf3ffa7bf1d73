tests:
  retries back off under one key, and resume keeps it:
    - { answer: plain, with: [{ status: 503 }] }
    - { publish: in, body: { to: plain, n: a/b } }
    - advance: 7s
    - expect:
        attempts:
          plain:
            - { at: 0s, to: "http://127.0.0.1:9/a%2Fb" }
            - { at: 1s, repeat: true }
            - { at: 3s }
            - { at: 7s }
    - advance: 1d
    - expect: { attempts: { plain: 11 }, messages: [{ state: suspended, reason: DeliveryFailed }] }
    - { answer: plain, with: [{ status: 204 }] }
    - resume: Note
    - expect: { sent: { plain: [{ repeat: true }] }, messages: [] }

  a refusal is not retried, and a new body gets a new key:
    - { answer: plain, with: [{ status: 400 }, { status: 200 }] }
    - { publish: in, body: { to: plain, n: 1 } }
    - { resume: Note, body: { to: plain, n: 2 } }
    - expect: { attempts: { plain: [{ body: { n: 1 } }, { body: { n: 2 }, repeat: false }] } }

  the backup is tried when the retries run out:
    - { answer: backed, with: [{ fail: connection refused }] }
    - { publish: in, body: { to: backed } }
    - advance: 1m
    - expect: { attempts: { backed: [{ backup: false }, { backup: false }, { backup: true, at: 5s }] } }

  a suspended message holds back its own key alone:
    - { answer: ordered, with: [{ status: 400 }, { status: 200, after: 1s }] }
    - { publish: in, body: { to: ordered, key: a, n: 1 } }
    - { publish: in, body: { to: ordered, key: a, n: 2 } }
    - { publish: in, body: { to: ordered, key: a, n: 3 } }
    - { publish: in, body: { to: ordered, key: b, n: 4 } }
    - advance: 1m
    - expect: { sent: { ordered: [{ body: { n: 4 } }] } }
    - terminate: Note
    - advance: 1m
    - expect:
        sent: { ordered: [{ body: { n: 4 } }, { body: { n: 2 }, at: 60s }, { body: { n: 3 }, at: 61s }] }

  a stopped send port keeps queueing, and a stopped receive port refuses:
    - stop: plain
    - { publish: in, body: { to: plain, n: 1 } }
    - stop: in
    - restart: true
    - { publish: in, body: { to: plain, n: 2 }, refused: stopped }
    - expect: { messages: [{ state: queued }], attempts: { plain: 0 } }
    - start: plain
    - expect: { sent: { plain: 1 } }

  an attempt that a restart cuts short is made again:
    - { answer: plain, with: [{ after: 1s }] }
    - { publish: in, body: { to: plain, n: 1 } }
    - restart: true
    - advance: 1s
    - expect: { sent: { plain: [{ repeat: true }] } }

  an at-most-once attempt is not:
    - { answer: once, with: [{ after: 1s }] }
    - { publish: in, body: { to: once } }
    - { publish: in, body: { to: pay } }
    - restart: true
    - advance: 1h
    - expect:
        attempts: { once: 2 }
        messages: [{ reason: DeliveryInDoubt }]
        instances: [{ state: terminated, reason: ask the bank }]

  an at-most-once attempt that did not get through is retried:
    - { answer: once, with: [{ fail: connection refused }, { status: 200 }] }
    - { publish: in, body: { to: pay } }
    - advance: 1s
    - expect: { instances: [{ state: completed }] }

  a failed message has the body from before the map:
    - { answer: mapped, with: [{ status: 400 }] }
    - { publish: in, body: { to: mapped, n: 1 } }
    - expect:
        attempts: { mapped: [{ type: Short, body: { n: 1, to: null } }] }
        sent:
          errors:
            - body: { to: mapped }
              properties: { ErrorCode: DeliveryFailed, FailedPort: mapped, FailedType: Note }
        messages: []

  an error port that fails suspends its message and routes no other:
    - { answer: errors, with: [{ status: 400 }] }
    - { publish: routed-in, body: { to: nobody } }
    - advance: 1d
    - expect:
        attempts: { errors: [{ properties: { ErrorCode: NoSubscriber } }] }
        messages: [{ type: FailedMessage, state: suspended }]

  one resume sends again to every port that has failed:
    - { answer: left, with: [{ status: 400 }, { status: 200 }] }
    - { answer: right, with: [{ status: 400, after: 1s }, { status: 200 }] }
    - { publish: in, body: { to: both } }
    - advance: 1s
    - resume: both
    - expect: { instances: [{ state: completed }], sent: { left: 1, right: 1 } }

  a terminated message keeps its place in the order until its attempt ends:
    - { answer: ordered, with: [{ after: 10s }] }
    - { publish: in, body: { to: ordered, key: a } }
    - terminate: Note
    - { publish: in, body: { to: ordered, key: a } }
    - advance: 1m
    - expect: { attempts: { ordered: [{ at: 0s }, { at: 10s }] }, messages: [] }
