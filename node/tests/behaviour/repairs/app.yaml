application: repairs
messages:
  Go: { format: json, when: has(body.run), promote: { Run: body.run } }
  Bill: { format: xml, root: Bill, promote: { Total: decimal(body.Total) } }
  Paid: { format: json, when: has(body.paid), promote: { Run: body.paid, Receipt: body.receipt } }
  Filed: { format: json, when: has(body.filed), promote: { Receipt: body.filed } }
ports:
  go: { receive: api, type: [Go, Paid, Filed, Bill] }
  out: { send: discard }
  bank: { send: http, url: "http://127.0.0.1:9/", reply: Paid, retry: { count: 0 } }

orchestrations:
  double:
    steps:
      - { receive: Go, filter: message.body.run == 'double', as: go }
      - set: { n: "${go.body.n}" }
      - log: ${n * 2}

  show:
    steps:
      - { receive: Go, filter: message.body.run == 'show', as: go }
      - set: { v: "${go.body.v}" }
      - while: "true"
        steps:
          - suspend: look
          - log: ${type(v)} ${v}

  phone:
    steps:
      - { receive: Bill, as: bill }
      - set: { phone: "${bill.body.Phone}" }
      - suspend: look
      - log: ${phone}

  times:
    steps:
      - { receive: Go, filter: message.body.run == 'times', as: go }
      - set:
          due: ${timestamp('2030-01-01T00:00:00Z')}
          terms: { grace: "${duration('1h')}", of: "${go}" }
      - suspend: look
      - log: ${due + terms.grace} ${type(terms.of)}

  construct:
    variables: { desk: north }
    steps:
      - { receive: Go, filter: message.body.run == 'construct', as: go }
      - construct: Bill
        as: bill
        from: go
        body: { Total: "${go.body.missing}" }
        properties: { Desk: "${desk}" }
      - { send: bill, port: out }

  atomic:
    steps:
      - { receive: Go, filter: message.body.run == 'atomic', as: go }
      - scope: atomic
        steps:
          - { construct: Bill, as: bill, body: { Total: "${go.body.missing}" } }
      - { send: bill, port: out }

  request:
    steps:
      - { receive: Go, filter: message.body.run == 'request', as: go }
      - { request: go, port: bank, as: paid }
      - log: ${paid.type} ${paid.properties.Receipt} by ${paid.properties.Port}

  receive:
    correlations: { run: [Run], receipt: [Receipt] }
    steps:
      - { receive: Go, filter: message.body.run == 'receive', initialize: run }
      - { receive: Paid, as: paid, follow: run, initialize: receipt, timeout: 1h }
      - { receive: Filed, follow: receipt }
      - log: filed ${paid.properties.Receipt}

  call:
    steps:
      - { receive: Go, filter: message.body.run == 'call', as: go }
      - { call: price, with: { total: "${go.body.missing}" }, as: bill }
      - { send: bill, port: out }

  price:
    parameters: [total]
    steps:
      - { construct: Bill, as: priced, body: { Total: "${total}" } }
      - return: ${priced}
