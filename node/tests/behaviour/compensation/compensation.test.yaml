tests:
  scopes are undone last first, once, with the variables they ended with:
    - { publish: go, body: { run: last-first } }
    - advance: 1s
    - restart: true
    - advance: 1m
    - expect: { log: [undo b3, undo b2, undo b1, done] }

  only a scope that has completed is undone:
    - { publish: go, body: { run: by-name } }
    - expect: { log: [hotel, car, undo hotel, undo car] }

  a fault on its way to a handler undoes the long-running scopes it leaves:
    - { publish: go, body: { run: passing-through } }
    - expect: { log: [a, b, undo b, undo a, caught] }

  a fault that nothing catches undoes nothing until an operator asks:
    - { publish: go, body: { run: stuck } }
    - expect: { log: [], instances: [{ state: suspended, reason: Broken }] }
    - { terminate: stuck, compensate: true }
    - expect: { log: [refund 2], instances: [{ state: terminated }] }

  terminating outright undoes nothing:
    - { publish: go, body: { run: stuck } }
    - terminate: stuck
    - expect: { log: [], instances: [{ state: terminated }] }

  a retry undoes what the failed run had done:
    - { publish: go, body: { run: retried } }
    - advance: 1m
    - expect: { log: [charge, refund, charge], instances: [{ state: suspended }] }
    - resume: retried
    - expect: { log: [charge, refund, charge, refund, charge, refund] }
