# After an end it is an error. After a fault or an endless loop, which an operator can skip, it is a warning.
application: unreachable
messages:
  Order: { format: json, promote: { Id: body.id } }
orchestrations:
  ended:
    parameters: []
    steps:
      - terminate: done
      - log: reported
      - log: not reported again
  every-branch:
    parameters: [large]
    steps:
      - { if: large, then: [return: 1], else: [terminate: small] }
      - log: reported
  one-branch:
    parameters: [large]
    steps:
      - { if: large, then: [return: 1] }
      - log: reachable
  thrown:
    parameters: []
    steps:
      - throw: Refused
      - log: reported
  endless:
    parameters: []
    steps:
      - { while: true, steps: [delay: 1s] }
      - log: reported
  caught:
    parameters: []
    steps:
      - { scope: none, steps: [throw: Refused], catch: [fault: Refused] }
      - log: reachable
