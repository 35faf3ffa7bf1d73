application: batches
messages:
  Rows: { format: csv, columns: [n], promote: { First: "body[0].n" } }
  Orders: { format: xml, root: Orders }
  Order: { format: xml, root: Order, promote: { N: int(body.n) } }
  Envelope: { format: xml, root: Envelope }
  Page: { format: json }
  Lines: { format: text }
  Item: { format: json, promote: { N: int(body.n) } }
  Return: { format: xml, root: Return }
maps:
  negate: { from: Return, type: Order, body: { n: "${-int(source.body.n)}" } }
ports:
  mixed: { receive: api, type: Orders, split: "xpath(body, '*')", item_type: [Order, Return], item_map: [negate] }
  strict: { receive: api, type: Rows, split: body, item_type: Item }
  lenient: { receive: api, type: Rows, split: body, item_type: Item, recoverable: true }
  routed: { receive: api, type: Rows, split: body, item_type: Item, recoverable: true, on_failure: route }
  orders: { receive: api, type: Orders, split: body.Order, item_type: Order }
  lines: { receive: api, type: Lines, split: "body.trim().split('\\n')", item_type: Item }
  nested: { receive: api, type: Envelope, split: body.Orders.Order, item_type: Order }
  large: { receive: api, type: Page, split: "body.items.filter(it, it.n > 9)", item_type: Item }
  any: { receive: api, type: Orders, split: body.Order, item_type: Order, allow_empty: true }
  out: { send: discard, filter: has(message.properties.N) }
  errors: { send: discard, filter: message.type == 'FailedMessage' }
