# `compensate` stands in a handler or a compensation, and names a scope that can have completed.
application: compensate
messages:
  Order: { format: json, promote: { Id: body.id } }
orchestrations:
  main:
    steps:
      - { receive: Order, as: order }
      - { name: payment, scope: long_running, steps: [log: a], compensation: [log: b] }
      - { name: plain, scope: none, steps: [log: a] }
      - compensate: payment
      - scope: long_running
        steps: [compensate: all]
        catch:
          - steps:
              - compensate: payment
              - compensate: paymnet
              - compensate: plain
              - compensate: later
              - compensate: all
      - { name: later, scope: atomic, steps: [log: a], compensation: [log: b] }
