application: filters
messages:
  Payment: { format: json, when: has(body.amount), promote: { Id: body.id } }
  Large: { format: json, when: body.size > 100 }
  Small: { format: json, when: has(body.size) }
  Start: { format: json, when: has(body.start), promote: { Id: body.start } }
  Bid: { format: json, when: has(body.bid), promote: { Id: body.id } }
  List: { format: json, when: type(body) == list }
  Row: { format: xml, root: Row }
  Note: { format: text }
ports:
  in: { receive: api }
  review: { send: discard, filter: message.body.amount >= 10000, ordered: true }
  pay: { send: discard, filter: message.body.amount < 10000 && message.body.amount > 0 }
  archive: { send: discard, filter: "has(message.body.keep) || message.type in ['Note', 'List']" }
  either: { send: discard, filter: message.body.nothing == 1 || message.body.either > 1 }
  guarded: { send: discard, filter: message.body.guarded > 1 && message.body.nothing == 1 }
  five: { send: discard, filter: message.body.N == 5 }
  quoted: { send: discard, filter: message.body.Quoted >= '20000' }
orchestrations:
  auction:
    correlations: { id: [Id] }
    steps:
      - { receive: Start, initialize: id }
      - listen:
          - { receive: Bid, follow: id, filter: message.body.bid > 100, steps: [log: high] }
          - { receive: Bid, follow: id, steps: [log: low] }
  rate:
    steps:
      - { receive: Payment, filter: message.body.rate > 1 }
      - log: rated
  relay:
    steps:
      - { receive: Row, as: row, filter: has(message.body.Relay) }
      - { construct: Payment, as: payment, body: { amount: "${string(row.body.Relay)}" } }
      - { send: payment, await: delivery }
