application: defaults
messages:
  Ask: { format: json, when: has(body.ask) }
  Answer: { format: json, when: has(body.answer) }
  Batch: { format: json, when: has(body.items), promote: { Id: body.id } }
  Item: { format: json, when: has(body.n), promote: { Id: body.id } }
maps:
  stamped: { type: Answer, body: { answer: "${now()}", id: "${size(uuid())}" } }
ports:
  in: { receive: api, type: Ask, two_way: true }
  batches: { receive: api, type: Batch, split: body.items, item_type: Item }
  oracle: { send: worker, reply: Answer, filter: "message.type == 'Ask' && !has(message.properties.Port)" }
  items:
    send: file
    folder: out
    name: ${now().format('%Y')}-${size(uuid())}.json
    filter: message.type == 'Item'
    map: stamped
    retry: { count: 2, interval: 1h, backoff: 10 }
orchestrations:
  ask:
    steps:
      - { receive: Ask, port: in, as: ask }
      - { construct: Ask, as: copy, from: ask }
      - { request: copy, as: answer }
      - reply: answer
