tests:
  a parallel convoy starts with whichever message comes first:
    - { publish: in, body: { order: 1, n: a } }
    - { publish: in, body: { payment: 2, n: b } }
    - { publish: in, body: { order: "2", n: c } }
    - { publish: in, body: { payment: " 1 ", n: d } }
    - expect: { log: [paired c b, paired a d], instances: 2, messages: [] }

  a second order waits for the first pair to end, and starts the next:
    - { publish: in, body: { order: 1, n: a } }
    - { publish: in, body: { order: 1, n: b } }
    - expect: { instances: 1, messages: [{ state: held }] }
    - { publish: in, body: { payment: 1, n: c } }
    - { publish: in, body: { payment: 1, n: d } }
    - expect: { log: [paired a c, paired b d], messages: [] }

  what a holder leaves behind starts the next instance:
    - { publish: in, body: { line: 1, n: a } }
    - { publish: in, body: { line: 1, n: b } }
    - { publish: in, body: { line: 1, n: c } }
    - advance: 1h
    - expect: { log: [a b, c alone], messages: [] }

  terminating a holder releases its key:
    - { publish: in, body: { order: 1, n: a } }
    - { publish: in, body: { order: 1, n: b } }
    - terminate: pair
    - expect: { instances: [{ state: terminated }, { state: waiting }], messages: [] }

  each iteration has its own key, and an early message waits for it:
    - { publish: in, body: { quote: z, n: 100 } }
    - { publish: in, body: { job: [x, y, z] } }
    - { publish: in, body: { quote: y, n: 10 } }
    - restart: true
    - { publish: in, body: { quote: x, n: 1 } }
    - expect: { log: [total 111], messages: [] }

  claimants of a key take turns:
    - { publish: in, body: { job: [x] } }
    - { publish: in, body: { job: [x] } }
    - { publish: in, body: { quote: x, n: 1 } }
    - expect: { instances: [{ state: completed }, { state: waiting }] }
    - { publish: in, body: { quote: x, n: 2 } }
    - expect: { log: [total 1, total 2] }

  a message that nobody claims is routed as failed:
    - { publish: in, body: { quote: x, n: 1 } }
    - advance: 9m
    - expect: { messages: [{ state: held }] }
    - advance: 1m
    - expect:
        messages: []
        sent: { failures: [{ properties: { ErrorCode: Unclaimed, FailedType: Quote, Id: x } }] }

  a receive that times out waits afresh on resume:
    - { publish: in, body: { job: [x] } }
    - advance: 1h
    - expect: { instances: [{ state: suspended, reason: Timeout }] }
    - { publish: in, body: { quote: x, n: 7 } }
    - resume: gather
    - expect: { log: [total 7] }

  a missing correlation value is an invalid message:
    - { publish: in, body: { job: [null] } }
    - expect: { instances: [{ state: suspended, reason: InvalidMessage }] }
