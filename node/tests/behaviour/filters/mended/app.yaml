application: filters
messages:
  Payment: { format: json }
ports:
  in: { receive: api }
  review: { send: discard, filter: decimal(message.body.amount) >= 10000, ordered: true }
  pay: { send: discard, filter: decimal(message.body.amount) < 10000 && decimal(message.body.amount) > 0 }
  archive: { send: discard, filter: has(message.body.keep) }
