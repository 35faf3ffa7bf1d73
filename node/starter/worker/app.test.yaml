tests:
  the worker's quote is the reply:
    - { answer: pricing, with: { body: { total: 25 } } }
    - { publish: orders, file: samples/order.json }
    - expect: { replies: [{ body: { total: 25 } }] }
