application: schemas
messages:
  Go: { format: json }
  Order: { format: xml, schema: [order.xsd, common.xsd] }
  Loose: { format: xml, root: Order, schema: [order.xsd, common.xsd], validate: false }
  Plain: { format: xml, root: Note, namespace: "urn:note", qualified: false }
  Cxml: { format: xml, root: cXML, doctype: "http://dtd.invalid/cXML.dtd" }
ports:
  go: { receive: api, type: Go }
  orders: { receive: api, type: Order }
  loose: { receive: api, type: Loose }
  cxml: { receive: api, type: Cxml }
  out: { send: discard, filter: "message.type != 'Go'" }
orchestrations:
  build:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'build'" }
      - { construct: Order, as: order, body: { Note: a, Total: 9.50, Tag: b, Party: { Name: Ada }, Id: 7, Line: "${[?m.body.?line]}" } }
      - send: order
  edit:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'edit'" }
      - { construct: Order, as: order, body: { Id: 7, Total: 1 }, edit: { Party.Name: Ada, Line.@sku: A1 } }
      - send: order
  plain:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'plain'" }
      - { construct: Plain, as: note, body: { To: Ada }, edit: { Text.Line: hello } }
      - send: note
  cxml:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'cxml'" }
      - { construct: Cxml, as: answer, body: { Status: OK } }
      - send: answer
  json:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'json'" }
      - { construct: Go, as: deeper, from: m, edit: { "a.b[0].c": 1 } }
      - log: ${deeper.body}
  copy:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'copy'" }
      - set: { old: "${xml('<a><Party><Name>Ada</Name></Party></a>')}" }
      - { construct: Order, as: order, body: { Id: 7, Party: "${old.Party}", Total: 1 } }
      - send: order
