application: shop
settings:
  partner: http://127.0.0.1:1
  price: 10
messages:
  Order: { format: json, when: has(body.order), promote: { Id: body.order } }
  Go: { format: json, when: has(body.go), promote: { Id: body.go } }
  Bill: { format: json, when: has(body.bill), promote: { Id: body.bill } }
  Stamp: { format: json, when: has(body.stamp), promote: { Id: body.stamp } }
  Offer: { format: json, when: has(body.offer), promote: { Id: body.offer } }
  Note: { format: json, when: has(body.note) }
  Payment: { format: json, when: has(body.pay) }
  Filing: { format: json, when: has(body.file) }
  Bulk: { format: json, when: has(body.notes) }
  Account: { format: json, when: has(body.account), promote: { Id: body.account } }
  Ledger: { format: json, when: has(body.ledger), promote: { Id: body.ledger } }
  Quote: { format: json, when: has(body.quote), promote: { Id: body.quote } }
  Refund: { format: json, when: has(body.refund) }
  Line: { format: json }
  Echo: { format: json }
  Handover: { format: json }
ports:
  in: { receive: api, type: [Order, Go, Bill, Stamp, Offer, Note, Payment, Filing, Account, Ledger, Quote, Refund] }
  bulk: { receive: api, type: Bulk, split: body.notes, item_type: Note }
  out: { send: http, url: "${settings.partner}/out", filter: "message.type == 'Note'" }
  ask: { send: http, url: "${settings.partner}/ask", reply: Echo }
  echoes: { send: http, url: "${settings.partner}/echoes", filter: "message.type == 'Echo'" }
  broken: { send: http, url: "${settings.partner}/broken", on_failure: route, reply: Echo }
  failures:
    send: http
    url: ${settings.partner}/failures
    filter: message.properties.ErrorType == 'FailedMessage'
  lane: { send: http, url: "${settings.partner}/lane", ordered: true }
  bank:
    send: http
    url: ${settings.partner}/bank
    delivery: at_most_once
    filter: message.type == 'Payment'
    retry: { count: 1, interval: 1h }
  files: { send: file, folder: out, name: report.json, filter: "message.type == 'Filing'" }
policies:
  price:
    facts: [quote]
    rules: [{ name: list price, set: { quote.price: "${settings.price}" } }]
orchestrations:
  # It sends in every way that there is, and most of it more than once.
  sell:
    correlations: { id: [Id] }
    steps:
      - { receive: Order, as: order, initialize: id }
      - { receive: Go, as: go, follow: id }
      - { construct: Line, as: same, body: { same: "${order.body.order}" } }
      - { send: same, port: out }
      - { send: same, port: out }
      - { send: same, port: lane }
      - { send: same, port: ask }
      - for_each: "[1, 1, 1]"
        concurrency: 3
        steps:
          - { request: same, port: ask, as: echo }
          - { construct: Line, as: line, body: { token: "${uuid()}" } }
          - { send: line, port: out }
      - parallel:
          - steps: [{ send: same, port: out, await: delivery }, { send: same, port: out }]
          - steps: [{ send: same, port: out, await: delivery }, { send: same, port: out }]
      - set: { round: 0 }
      - while: round < 2
        steps:
          - set: { round: "${round + 1}" }
          - scope: atomic
            steps: [{ send: same, port: out }, { start: child, with: { line: "${same}" } }]
      - { construct: Handover, as: handover, body: {} }
      - send: handover
      - send: handover
      - { construct: Line, as: bad, body: bad }
      - { send: bad, port: broken }
      - scope: long_running
        steps:
          - scope: long_running
            steps: [{ log: reserved }]
            compensation: [{ send: same, port: out }]
          - throw: Cancelled
        catch:
          - steps: [{ compensate: all }]
  child:
    parameters: [line]
    steps: [{ send: line, port: out }]
  take_over:
    steps:
      - { receive: Handover, as: handover }
      - { send: handover, port: out }
  stamp:
    correlations: { id: [Id] }
    steps:
      - { receive: Stamp, initialize: id }
      - { receive: Go, as: go, follow: id }
      - { construct: Line, as: line, body: { plain: "${go.body}" } }
      - { send: line, port: out }
      - { construct: Line, as: line, body: { with_id: "${go.body}", id: "${go.id}" } }
      - { send: line, port: out }
      - { construct: Line, as: line, body: { with_time: "${go.body}", at: "${now()}" } }
      - { send: line, port: out }
  bill:
    correlations: { id: [Id] }
    steps:
      - { receive: Bill, as: bill, initialize: id }
      - { receive: Go, follow: id }
      - { send: bill, port: bank, await: delivery }
  # What it sends says nothing of the message that it has taken.
  account:
    correlations: { id: [Id] }
    steps:
      - { receive: Account, initialize: id }
      - parallel:
          - steps: [{ listen: [{ receive: Go, follow: id }, { delay: 1h }] }]
          - steps: [{ log: waiting }]
      - { construct: Line, as: line, body: { amount: 100 } }
      - { send: line, port: out }
      - { construct: Line, as: line, body: { end_to_end_id: "${uuid()}" } }
      - { send: line, port: out }
      - { start: token }
  token:
    parameters: []
    steps:
      - { construct: Line, as: line, body: { token: "${uuid()}" } }
      - { send: line, port: out }
  quote:
    correlations: { id: [Id] }
    steps:
      - { receive: Quote, initialize: id }
      - { receive: Go, follow: id }
      - { construct: Line, as: line, body: { msg_type: quote, inst_name: x } }
      - { request: line, port: ask, as: echo }
      - { send: line, port: out }
      - { start: echo_token, with: { echo: "${echo.body}" } }
      - { rules: price, facts: { quote: { at: "${now()}" } }, as: priced }
      - { construct: Line, as: line, body: "${priced.quote}" }
      - { send: line, port: lane }
  echo_token:
    parameters: [echo]
    steps:
      - { construct: Line, as: line, body: { token: "${uuid()}" } }
      - { send: line, port: echoes }
  ledger:
    correlations: { id: [Id] }
    steps:
      - { receive: Ledger, as: ledger, initialize: id }
      - set: { open: true }
      - while: open
        steps:
          - { receive: Go, as: go, follow: id }
          - { send: go, port: bank }
          - set: { open: "${!has(go.body.last)}" }
      - { send: ledger, port: bank }
  refund:
    steps:
      - { receive: Refund, as: refund }
      - scope: long_running
        steps: [{ send: refund, port: bank, await: delivery }]
        catch:
          - as: fault
            steps:
              - { construct: Line, as: line, body: "${fault.type}" }
              - { send: line, port: out }
  offer:
    correlations: { id: [Id] }
    steps:
      - { receive: Offer, as: offer, initialize: id }
      - listen:
          - { receive: Go, follow: id, steps: [{ set: { outcome: taken } }] }
          - { delay: 5s, steps: [{ set: { outcome: lapsed } }] }
      - { construct: Line, as: line, body: "${outcome} ${offer.body.offer}" }
      - { send: line, port: out }
  # Its end shows that the deadline of an earlier offer has passed.
  clock:
    steps:
      - { receive: Offer, filter: "message.body.offer == 2" }
      - delay: 6s
