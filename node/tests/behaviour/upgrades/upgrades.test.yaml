tests:
  a suspended instance runs the corrected step, and none before it:
    - { publish: in, body: { open: 1, by: 0 } }
    - deploy: next/mended.yaml
    - resume: case
    - expect: { instances: [{ state: suspended, version: 1 }] }
    - { resume: case, upgrade: true }
    - expect: { instances: [{ state: waiting, version: 2 }], log: [], sent: { out: 1 } }

  a waiting instance keeps its place in a loop, and sends nothing twice:
    - { publish: in, body: { open: 1, by: 1 } }
    - { publish: in, body: { close: 1 } }
    - deploy: next/mended.yaml
    - upgrade: case
    - restart: true
    - { publish: in, body: { close: 1 } }
    - expect:
        instances: [{ state: completed, version: 2 }]
        log: [ended round 1, mended round 2, a new last step]
        sent: { out: 1 }

  what it has completed is compensated by the new version:
    - { publish: in, body: { open: 1, by: 1 } }
    - deploy: next/mended.yaml
    - upgrade: all
    - { terminate: case, compensate: true }
    - expect: { log: [undone anew] }

  a step in the same position is no match:
    - { publish: in, body: { open: 1, by: 1 } }
    - deploy: next/replaced.yaml
    - { upgrade: case, refused: has no match }
    - { publish: in, body: { close: 1 } }
    - expect: { instances: [{ state: waiting, version: 1 }], log: [ended round 1] }

  a step that has moved across it would run twice:
    - { publish: in, body: { open: 1, by: 1 } }
    - deploy: next/reordered.yaml
    - { upgrade: case, refused: be run twice }
    - deploy: next/nested.yaml
    - { upgrade: case, refused: be run twice }

  a completed scope is not taken for another that also has no name:
    - deploy: next/unnamed.yaml
    - { publish: in, body: { open: 1, by: 1 } }
    - deploy: next/another-scope.yaml
    - { upgrade: case, refused: none of whose steps has a match }

  a variable from a step that it has passed must be given:
    - { publish: in, body: { open: 1, by: 1 } }
    - deploy: next/needy.yaml
    - { upgrade: case, refused: sets fee }
    - suspend: case
    - { resume: case, upgrade: true, set: { fee: 3 } }
    - { publish: in, body: { close: 1 } }
    - { publish: in, body: { close: 1 } }
    - expect: { log: [ended round 1, ended round 2, the fee is 3] }
