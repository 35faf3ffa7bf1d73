# A policy has no port of its own, so these tests reach it through the application that uses it.
tests:
  the discount starts at a total of 1000:
    - deploy: ../orders
    - { publish: orders/orders, body: { id: a, total: 999.99 } }
    - { publish: orders/orders, body: { id: b, total: 1000 } }
    - expect:
        sent:
          orders/priced:
            - body: { discount: 0, due: 999.99 }
            - body: { discount: 0.1, due: 900 }

  a discount of more than 500 needs review:
    - deploy: ../orders
    - { publish: orders/orders, body: { id: a, total: 5000 } }
    - { publish: orders/orders, body: { id: b, total: 5000.10 } }
    - expect:
        sent:
          orders/priced:
            - body: { due: 4500, review: false }
            - body: { due: 4500.09, review: true }

  an order without a total is not priced:
    - deploy: ../orders
    - { publish: orders/orders, body: { id: a } }
    - advance: 1m
    - expect: { sent: { orders/priced: 0 }, instances: [{ state: suspended }] }
