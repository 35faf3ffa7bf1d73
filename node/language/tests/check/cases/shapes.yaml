application: shapes
messages:
  Order:
  Receipt: json
  Note: { format: [json], when: }
ports:
  api: { receive: api, type: [] }
  lost: { folder: out }
  out: { send: file, retry: 3 }
orchestrations:
  idle: { steps: [] }
  dashless:
    steps:
      receive: Order
  main:
    correlations:
      a: []
      b: { hold: 1h }
    steps:
      - { receive: Order, as: order }
      - { send: order, port: lost }
      - { if: true }
      - { while: true }
      - { construct: Order, as: copy }
      - { construct: Order, from: order, edit: { "a[": 1 }, properties: { A: [1] } }
      - listen: []
      - listen:
          - log: hello
      - name: nothing
      - log
