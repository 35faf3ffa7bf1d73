application: documents
messages:
  A: { format: csv, columns: [id, ID], delimiter: ab, encoding: klingon, root: a }
  B: { format: csv, header: false }
  C: { format: json, schema: missing.json, encoding: utf-8 }
  D: { format: xml, schema: ../outside.xsd }
maps:
  neither: { type: C }
ports:
  a: { receive: api, type: A, split: body }
  b: { receive: api, type: A, recoverable: true }
  c: { receive: api, type: A, split: body, item_type: C, two_way: true }
  d: { receive: schedule, type: C, cron: "61 * * * *", zone: Oslo }
  e: { receive: schedule, type: C, cron: "0 0 30 2 *" }
  f: { receive: schedule, type: [C, D], cron: "@daily" }
