application: batches
messages:
  Rows: { format: csv, columns: [n], promote: { First: "body[0].n" } }
  Orders: { format: xml, root: Orders }
  Order: { format: xml, root: Order, promote: { N: int(body.n) } }
  Lines: { format: text }
  Item: { format: json, promote: { N: int(body.n) } }
ports:
  strict: { receive: api, type: Rows, split: body, item_type: Item }
  lenient: { receive: api, type: Rows, split: body, item_type: Item, recoverable: true }
  routed: { receive: api, type: Rows, split: body, item_type: Item, recoverable: true, on_failure: route }
  orders: { receive: api, type: Orders, split: body.Order, item_type: Order }
  lines: { receive: api, type: Lines, split: "body.trim().split('\\n')", item_type: Item }
  out: { send: discard, filter: has(message.properties.N) }
  errors: { send: discard, filter: message.type == 'FailedMessage' }
