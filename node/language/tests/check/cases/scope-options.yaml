# Each scope has one mistake in its options or handlers.
application: scope-options
messages:
  Order: { format: json, promote: { Id: body.id } }
orchestrations:
  main:
    steps:
      - { receive: Order, as: order }
      - { scope: long-running, steps: [log: a] }
      - { scope: atomic }
      - { scope: none, steps: [log: a], compensation: [log: b] }
      - { scope: none, steps: [log: a], timeout: soon }
      - { scope: none, steps: [log: a], retry: 3 }
      - { scope: none, steps: [log: a], retry: { count: -1, intreval: 1s } }
      - { scope: none, steps: [log: a], catch: { fault: Timeout } }
      - scope: none
        steps: [log: a]
        catch:
          - steps: [log: any]
          - { fault: Timeout, steps: [log: late] }
