tests:
  with the partner down both orchestrations suspend, and get their responses once resumed:
    - { answer: partner, with: { fail: connection refused } }
    - { publish: orders, body: { id: 1 } }
    - { publish: orders-by-hand, body: { id: 2 } }
    - advance: 1h
    - expect:
        attempts:
          partner: [{ at: 0s }, { at: 0s }, { at: 200ms }, { at: 200ms }, { at: 400ms }, { at: 400ms }]
        sent:
          receipts: 0
          failures:
            - { body: { id: 1 }, properties: { ErrorCode: DeliveryFailed, FailedPort: partner } }
            - { body: { id: 2 }, properties: { ErrorCode: DeliveryFailed, FailedPort: partner } }
        instances:
          - { orchestration: forward, state: suspended, reason: connection refused }
          - { orchestration: forward-by-hand, state: suspended, reason: The partner is unreachable }
        messages: 0
    - restart: true
    - { answer: partner, with: { body: { order: "${message.body.id}" } } }
    - resume: all
    - expect:
        sent:
          receipts: [{ body: { order: 1 } }, { body: { order: 2 } }]
          failures: 2
        instances:
          - { orchestration: forward, state: completed }
          - { orchestration: forward-by-hand, state: completed }
        messages: 0

  a short outage is ridden out with the same idempotency key:
    - answer: partner
      with: [{ status: 503 }, { fail: connection reset }, { body: { order: 1 } }]
    - { publish: orders, body: { id: 1 } }
    - advance: 1s
    - expect:
        attempts: { partner: [{ repeat: false }, { repeat: true }, { repeat: true }] }
        sent: { receipts: [{ body: { order: 1 } }], failures: 0 }
        instances: [{ state: completed }]

  a refusal is not retried:
    - { answer: partner, with: { status: 400, body: no such customer } }
    - { publish: orders, body: { id: 1 } }
    - advance: 1h
    - expect:
        attempts: { partner: 1 }
        sent: { failures: 1 }
        instances: [{ state: suspended, reason: no such customer }]
