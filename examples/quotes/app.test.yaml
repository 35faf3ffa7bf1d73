tests:
  the cheapest quote wins as soon as all are in:
    - { answer: alpha, with: { after: 20s, body: { price: 200.50 } } }
    - { answer: beta, with: { body: { price: 300 } } }
    - &inquiry { publish: inquiries, body: { id: i-1 } }
    - advance: 20s
    - expect:
        sent:
          orders: [{ body: { inquiry: i-1, supplier: alpha, price: 200.50 } }]
          approver: 0

  a quote that misses the deadline is dropped:
    - { deploy: ., set: { deadline: 5s } }
    - { answer: alpha, with: { after: 20s, body: { price: 1 } } }
    - { answer: beta, with: { body: { price: 300 } } }
    - *inquiry
    - advance: 1m
    - expect:
        sent: { orders: [{ at: 5s, body: { supplier: beta } }] }
        messages: 0

  without a quote there is no order:
    - { answer: alpha, with: { status: 503 } }
    - &declined { answer: beta, with: { status: 422 } }
    - *inquiry
    - advance: 10m
    - expect:
        instances: [{ state: terminated, reason: nobody quoted }]

  an approval ends the reminders:
    - &dear { answer: alpha, with: { body: { price: 3000 } } }
    - *declined
    - *inquiry
    - advance: 25h
    - { publish: approvals, body: { inquiry: i-1 } }
    - advance: 3d
    - expect:
        sent: { approver: 2, orders: [{ at: 25h }] }

  an order that nobody approves expires:
    - *dear
    - *declined
    - *inquiry
    - advance: 3d
    - expect:
        sent: { approver: [{ at: 0s }, { at: 1d }, { at: 2d }], orders: 0 }
        instances: { buy: [{ state: terminated, reason: nobody approved }] }

  each night reports that day's orders by supplier:
    - { answer: alpha, with: [{ body: { price: 10.25 } }, { body: { price: 90 } }, { body: { price: 20 } }] }
    - { answer: beta, with: { body: { price: 50 } } }
    - *inquiry
    - { publish: inquiries, body: { id: i-2 } }
    - { publish: inquiries, body: { id: i-3 } }
    - advance: 2d
    - expect:
        sent:
          reports:
            - to: 2030-01-01.csv
              body: [{ Supplier: alpha, Orders: 2, Total: 30.25 }, { Supplier: beta, Orders: 1, Total: 50 }]
            - { to: 2030-01-02.csv, body: [] }
