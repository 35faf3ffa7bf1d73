application: construct
messages:
  Go: { format: json }
  Items: { format: xml, root: Items }
  Item: { format: xml, root: Item, promote: { Id: body.Id } }
  Row: { format: json }
  Sheet: { format: csv }
  Flat: { format: flat, records: { P: { tag: P, fields: { N: 3 } } } }
  Text: { format: text }
  Parts: { format: multipart }
maps:
  two-by-xslt: { type: [Item, Text], xslt: two.xsl }
  two-by-body: { type: [Row, Text], body: [{ n: "${size(source.body.Item)}" }, done] }
  by-worker: { type: Row, worker: mapper, with: { currency: EUR, kind: plain } }
  also-by-worker: { type: Go, worker: mapper }
ports:
  go: { receive: api, type: Go }
  parts: { receive: api, type: Parts }
  flat: { receive: api, type: Flat }
  out: { send: discard }
  mapper: { send: worker, retry: { count: 0 } }
  mail: { send: smtp, url: "smtp://mail.invalid", sender: a@example.com, to: b@example.com, text: "${message.body.note.content}" }
orchestrations:
  outputs:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'outputs'" }
      - { construct: Items, as: items, body: { Item: [Id: 1, Id: 2] } }
      - { construct: [Item, Text], as: [first, count], from: items, map: two-by-xslt }
      - { construct: [Row, Text], as: [row, word], from: items, map: two-by-body }
      - log: ${first.properties.Id}, ${count.body}, ${row.body.n}, ${word.body}
  batch:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'batch'" }
      - { construct: Items, as: items, body: { Item: "${m.body.items}" } }
      - { construct: Item, as: each, from: items, split: body.Item }
      - delay: 1s
      - log: ${each.map(it, it.properties.Id)}
      - { construct: Items, as: again, from: each.reverse() }
      - { send: again, port: out }
  rows:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'rows'" }
      - { construct: Row, as: rows, from: m, split: body.items }
      - { construct: Sheet, as: sheet, from: rows }
      - { send: sheet, port: out }
  worker:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'worker'" }
      - { construct: Row, as: row, from: m, map: by-worker, with: { kind: rush }, edit: { seen: true } }
      - { send: row, port: out }
      - { construct: Go, as: other, from: m, map: also-by-worker }
  parts:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'parts'" }
      - { construct: Item, as: item, body: { Id: 1 } }
      - construct: Parts
        as: parts
        body:
          note: Your order
          item.xml: ${item}
          scan: { content: "${b'\\xff'}", content_type: application/pdf }
      - delay: 1s
      - log: ${xml(parts.body['item.xml'].content).Id} ${hex(parts.body.scan.content)} ${parts.body.scan.content_type}
      - { send: parts, port: mail }
  upload:
    steps:
      - { receive: Parts, as: form }
      - log: ${form.body.who.content} ${form.body.file.map(it, it.file_name)}
  records:
    steps:
      - { receive: Flat, as: file }
      - { construct: Flat, as: each, from: file, split: body.P }
      - { construct: Flat, as: again, from: each.reverse() }
      - { send: again, port: out }
