tests:
  a late response is kept:
    - { answer: kept, with: { body: { price: 1 }, after: 2s } }
    - { publish: in, body: { port: kept } }
    - advance: 3s
    - expect:
        instances: { ask: [{ state: completed }], other: 0 }
        messages: [{ reason: "Unclaimed: port late/kept" }]
        sent: { failures: 0 }

  a late response is dropped:
    - { answer: dropped, with: { body: { price: 1 }, after: 2s } }
    - { publish: in, body: { port: dropped } }
    - advance: 3s
    - expect:
        instances: { ask: [{ state: completed }], other: 0 }
        messages: 0
        sent: { failures: 0 }

  a late response is routed:
    - { answer: routed, with: { body: { price: 1 }, after: 2s } }
    - { publish: in, body: { port: routed } }
    - advance: 3s
    - expect:
        instances: { ask: [{ state: completed }], other: 0 }
        messages: 0
        sent: { failures: [{ properties: { ErrorCode: Unclaimed, FailedPort: routed } }] }
