# A map sees only `source` and `settings`. On a receive port it must give the same message each time.
application: maps
messages:
  Order: { format: json, promote: { Id: body.id } }
maps:
  untyped: { body: {} }
  mistyped: { type: Ordre, body: {} }
  nosy: { type: Order, body: { id: "${message.body.id}" } }
  stamped: { type: Order, body: { at: "${now()}" } }
ports:
  orders: { receive: api, map: stampde }
  late: { receive: api, map: stamped }
  archive: { send: discard, map: stamped }
orchestrations:
  main:
    steps:
      - { receive: Order, as: order }
      - { construct: Order, as: fine, map: stamped, from: order }
      - { construct: Order, as: sourceless, map: stamped }
      - { construct: Order, as: both, map: stamped, from: order, body: {} }
