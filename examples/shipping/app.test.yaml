tests:
  an order is uploaded, booked and mailed:
    - answer: customers
      with: &ann
        body: { rows: [{ name: Ann Lee, address: 1 High Street, email: ann@example.com }] }
    - &order { publish: orders, body: { id: 4711, customer: 7, total: 19.90 } }
    - expect:
        sent:
          customers: [parameters: { id: 7 }]
          carrier: [{ to: order-4711.xml, body: { Name: Ann Lee, Value: 19.90 } }]
          shipments: [parameters: { id: 4711, total: 19.90 }]
          mail:
            - { to: ann@example.com, subject: Order 4711 is on its way, attachments: [note.xml] }
        instances: [state: completed]

  no mail goes out while the carrier is away:
    - { answer: customers, with: *ann }
    - answer: carrier
      with: [{ fail: connection refused }, {}]
    - *order
    - expect: { sent: { mail: 0, shipments: 0 } }
    - advance: 1s
    - expect: { sent: { mail: 1, shipments: 1 } }

  an unknown customer waits for an operator:
    - answer: customers
      with: { body: { rows: [] } }
    - *order
    - expect:
        instances: [{ state: suspended, reason: there is no customer 7 }]

  a mail that is refused is not tried again:
    - { answer: customers, with: *ann }
    - answer: mail
      with: { refuse: 550 no such user }
    - *order
    - advance: 1h
    - expect:
        attempts: { mail: 1 }
        messages: [{ state: suspended, reason: no such user }]
