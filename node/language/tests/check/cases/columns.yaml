application: columns
messages:
  Order: { format: json }
  Report: { format: csv, columns: [Id, Amount] }
maps:
  report: { type: Report, body: { Id: 1, Total: 2 } }
ports:
  in: { receive: api, type: Order }
  out: { send: discard, filter: message.type == 'Order', map: report }
orchestrations:
  report:
    steps:
      - { receive: Order, as: order }
      - { construct: Report, as: a, body: [{ Id: 1, Amout: 2 }] }
      - construct: Report
        as: b
        body: "${order.body.lines.map(line, {'Id': line.id, 'Amout': line.amount})}"
      # These are right.
      - { construct: Report, as: c, body: [{ id: 1, AMOUNT: 2, Note: x }, { Id: 2 }] }
      - { construct: Report, as: d, body: { Id: 1, Amount: null, Note: x } }
      - { construct: Report, as: e, body: { lines: "${order.body.lines}" } }
