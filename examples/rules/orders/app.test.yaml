tests:
  with the policy, orders are priced exactly:
    - deploy: ../pricing
    - { publish: orders, body: { id: a, total: 50 } }
    - { publish: orders, body: { id: b, total: 1000 } }
    - { publish: orders, body: { id: c, total: 9000.10 } }
    - expect:
        sent:
          priced:
            - { to: a.json, body: { due: 50, review: false } }
            - { to: b.json, body: { due: 900, review: false } }
            - { to: c.json, body: { due: 8100.09, review: true } }

  without the policy an order retries 21 times, and as often again once resumed:
    - { publish: orders, body: { id: a, total: 50 } }
    - advance: 20999ms
    - expect: { instances: [{ state: waiting }] }
    - advance: 1ms
    - expect: { instances: [{ state: suspended, history: { retried: 21 } }] }
    - resume: price
    - advance: 20999ms
    - expect: { instances: [{ state: waiting }] }
    - advance: 1ms
    - expect: { instances: [{ state: suspended, history: { retried: 42 } }], sent: { priced: 0 } }
    - deploy: ../pricing
    - resume: price
    - expect: { instances: [{ state: completed }], sent: { priced: [{ body: { due: 50 } }] } }

  the next retry finds a policy that was deployed meanwhile:
    - { deploy: ., set: { pause: 1m } }
    - { publish: orders, body: { id: a, total: 1000 } }
    - advance: 90s
    - deploy: ../pricing
    - advance: 1h
    - expect: { sent: { priced: [{ at: 2m, body: { due: 900 } }] } }
