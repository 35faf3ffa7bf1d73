tests:
  an instance finishes on its own version, and no twin starts:
    - { publish: in, body: { open: 1 } }
    - deploy: next/reordered.yaml
    - restart: true
    - { publish: in, body: { open: 1 } }
    - expect: { instances: [{ version: 1 }], messages: [{ state: held }] }
    - { publish: in, body: { close: 1 } }
    - expect:
        log: ["version 1, new and old", version 2]
        instances: [{ version: 1, state: completed }, { version: 2, state: waiting }]

  deploying the same again makes no version:
    - deploy: .
    - deploy: .
    - { publish: in, body: { open: 1 } }
    - expect: { instances: [{ version: 1 }] }

  what live work depends on cannot go:
    - { publish: in, body: { open: 1 } }
    - { deploy: next/gutted.yaml, refused: port out }
    - { undeploy: versions, refused: 1 live instance of case }
    - stop: out
    - { publish: in, body: { close: 1 } }
    - { deploy: next/gutted.yaml, refused: 1 message queued }
    - start: out
    - deploy: next/gutted.yaml
    - undeploy: versions
    - { publish: in, body: "{}", refused: no application }
