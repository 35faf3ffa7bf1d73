# An atomic scope cannot wait, however deep the wait is. Its handlers and compensation can.
application: atomic-waits
messages:
  Order: { format: json, promote: { Id: body.id } }
ports:
  erp: { send: worker, reply: Order }
orchestrations:
  main:
    correlations: { order: [Id] }
    steps:
      - { receive: Order, as: order, initialize: order }
      - scope: atomic
        steps:
          - { send: order, port: erp }
          - { start: slow }
          - { receive: Order, follow: order }
          - { request: order, port: erp }
          - { send: order, port: erp, await: delivery }
          - { send: order, port: erp, initialize: order }
          - { initialize: order, with: { Id: 1 } }
          - { if: "true", then: [delay: 1s] }
          - listen: [delay: 1s, delay: 2s]
          - suspend: look
          - call: indirect
          - { scope: none, retry: true, steps: [log: a] }
          - { scope: long_running, steps: [log: a] }
        catch: [steps: [delay: 1s]]
        compensation: [delay: 1s]
  indirect: { parameters: [], steps: [call: slow] }
  slow: { parameters: [], steps: [delay: 1s] }
