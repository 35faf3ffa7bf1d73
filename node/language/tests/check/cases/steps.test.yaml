# Each step of a test is checked before any is played.
tests:
  mistakes:
    - pubilsh: orders
    - publish: orders
    - { publish: orders, body: {}, file: order.json }
    - { answer: erp }
    - { answer: erp, with: { status: 42 } }
    - { answer: erp, with: { body: "${order.id}" } }
    - { answer: erp, with: { fail: refused, status: 500 } }
    - advance: -1s
    - restart: false
    - { resume: main, advance: 1s }
    - expect: { snet: {} }
    - expect: {}
  empty: []
  not a list: { publish: orders }
