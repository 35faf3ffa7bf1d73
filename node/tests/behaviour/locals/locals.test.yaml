tests:
  a scope's variable hides an outer one, outlasts a restart, and is there for its compensation:
    - { publish: go, body: { run: hide } }
    - restart: true
    - advance: 1s
    - expect: { log: [12, 1 inside, undo 12] }

  a retry starts them afresh, and the handler has them and the fault's data:
    - { publish: go, body: { run: retry } }
    - advance: 2s
    - expect: { log: [1 1 retry] }

  an atomic scope commits all but its own:
    - { publish: go, body: { run: atomic } }
    - expect: { log: [1 6] }

  properties are set one by one or all at once, and the message can still be replied to:
    - { publish: go, body: { run: properties } }
    - advance: 1s
    - expect:
        sent: { out: [properties: { Id: own, Run: properties, Priority: high, Gone: null, Port: null }] }
        replies: [status: 200]
