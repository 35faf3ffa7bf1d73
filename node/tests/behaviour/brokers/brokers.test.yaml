tests:
  the properties that a broker delivers are routed by and sent on:
    - { publish: jobs, body: { id: 1 }, properties: { Rank: 7, AmqpSubject: old } }
    - expect:
        sent:
          events: [{ to: /queues/events, subject: job 1, properties: { Rank: 7, AmqpSubject: null } }]

  for_each has the parameters of each run:
    - { publish: jobs, body: { id: 1, lines: [sku: a, sku: b] } }
    - expect:
        sent:
          lines: [parameters: [{ job: 1, sku: a }, { job: 1, sku: b }]]

  a parameter that cannot be made fails the delivery at once:
    - { publish: jobs, body: { id: 1, lines: [sku: a, {}] } }
    - expect:
        messages: [{ state: suspended, reason: the parameter sku of item 1 }]
