# The application of level 1, with a step added and one corrected.
application: kept
settings: { edition: one }
messages:
  Order: { format: csv, delimiter: ";", decimal: ",", columns: [Id, Amount], promote: { Id: "body[0].Id" } }
  Paid: { format: json, promote: { Id: body.paid } }
  Stray: { format: xml, root: Stray }
  Line: { format: text }
ports:
  in: { receive: api, type: [Order, Paid, Stray] }
  out: { send: file, folder: out }
orchestrations:
  order:
    correlations: { id: { by: [Id], hold: 36500d } }
    steps:
      - { receive: Order, as: order, initialize: id }
      - log: added
      - if: order.body[0].Id == 5
        then: [{ suspend: look at it }]
      - { receive: Paid, follow: id, timeout: 36500d }
      - { construct: Line, as: line, body: "${order.body[0].Id} mended" }
      - { send: line, port: out }
