tests:
  an order is reserved, charged and shipped:
    - &reserved { answer: reserve, with: { body: { id: r-1 } } }
    - &charged { answer: charge, with: { body: { id: c-1 } } }
    - { answer: ship, with: { body: { id: s-1 } } }
    - &order { publish: orders, body: { id: o-1, sku: lamp, total: 49.90 } }
    - expect:
        sent:
          charge: [{ to: "http://127.0.0.1:9002/charges", body: { total: 49.90 } }]
          outcomes: [{ to: o-1.json, body: { state: shipped, shipment: s-1 } }]
          release: 0
          refund: 0
        instances: [{ state: completed }]
        messages: 0

  a declined card releases the stock, and there is nothing to refund:
    - *reserved
    - { answer: charge, with: { status: 402, body: declined } }
    - *order
    - expect:
        attempts:
          charge: 1
          ship: 0
          refund: 0
        sent:
          release: [{ to: "http://127.0.0.1:9001/reservations/r-1/release" }]
          outcomes: [{ body: { state: cancelled, cause: DeliveryFailed } }]
        instances: [{ state: completed }]
        messages: 0

  a carrier that stays down times out, and the rest is undone last first:
    - *reserved
    - *charged
    - { answer: ship, with: { status: 503 } }
    - { answer: refund, with: { after: 1s } }
    - *order
    - advance: 119s
    - expect:
        attempts: { ship: 7, refund: 0 }
        instances: [{ state: waiting }]
    - advance: 1d
    - expect:
        attempts: { ship: 7 }
        sent:
          refund: [{ at: 2m, to: "http://127.0.0.1:9002/charges/c-1/refund" }]
          release: [{ at: 2m1s }]
          outcomes: [{ body: { state: cancelled, cause: Timeout } }]
        instances: [{ state: completed }]
        messages: 0

  a booking that is confirmed too late is kept for an operator:
    - { deploy: ., set: { patience: 10s } }
    - *reserved
    - *charged
    - { answer: ship, with: { after: 20s, body: { id: s-1 } } }
    - *order
    - advance: 20s
    - expect:
        sent: { outcomes: [{ at: 10s, body: { state: cancelled } }] }
        messages: [{ type: Confirmation, state: suspended, reason: Unclaimed }]

  a refund that fails suspends the order, and resuming it finishes the compensation:
    - *reserved
    - *charged
    - { answer: ship, with: { status: 422, body: no such address } }
    - { answer: refund, with: [{ status: 403 }, { status: 200 }] }
    - *order
    - expect:
        attempts: { refund: 1, release: 0, outcomes: 0 }
        instances: [{ state: suspended, reason: "403" }]
    - restart: true
    - resume: fulfil
    - expect:
        attempts:
          charge: 1
          refund: [{ repeat: false }, { repeat: true }] # with the same Idempotency-Key
        sent:
          release: 1
          outcomes: [{ body: { state: cancelled, cause: DeliveryFailed } }]
        instances: [{ state: completed }]
        messages: 0
