application: convoys
messages:
  Order: { format: json, when: has(body.order), promote: { Id: body.order } }
  Payment: { format: json, when: has(body.payment), promote: { Id: body.payment } }
  Line: { format: json, when: has(body.line), promote: { Id: body.line } }
  Job: { format: json, when: has(body.job) }
  Quote: { format: json, when: has(body.quote), promote: { Id: body.quote } }
ports:
  in: { receive: api }
  failures: { send: discard, filter: message.type == 'FailedMessage' }

orchestrations:
  pair:
    correlations: { id: [Id] }
    steps:
      - parallel:
          - steps: [{ receive: Order, as: order, initialize: id }]
          - steps: [{ receive: Payment, as: payment, initialize: id }]
      - log: paired ${order.body.n} ${payment.body.n}

  lines:
    correlations: { id: [Id] }
    steps:
      - { receive: Line, as: first, initialize: id }
      - listen:
          - { receive: Line, follow: id, as: second, steps: [{ log: "${first.body.n} ${second.body.n}" }] }
          - { delay: 1m, steps: [{ log: "${first.body.n} alone" }] }
      - delay: 1s

  gather:
    correlations:
      quote: { by: [Id], hold: 10m, unclaimed: route }
    variables: { total: 0 }
    steps:
      - { receive: Job, as: job }
      - for_each: job.body.job
        as: id
        concurrency: 2
        steps:
          - { initialize: quote, with: { Id: "${id}" } }
          - { receive: Quote, follow: quote, as: quote, timeout: 1h }
          - set: { total: "${total + quote.body.n}" }
      - log: total ${total}
