application: shop
settings: { partner: "http://127.0.0.1:9" }
messages:
  Order: { format: json, when: has(body.order), promote: { Order: body.order } }
  Note: { format: json, when: has(body.note), promote: { Order: body.note } }
  Card: { format: json, when: has(body.card), promote: { Order: body.card }, track: { bodies: false } }
  Ping: { format: json, when: has(body.ping), promote: { Order: body.ping }, track: false }
  Brief: { format: json, when: has(body.brief), promote: { Order: body.brief }, track: { keep: 2s } }
  Stray: { format: json, when: has(body.stray), promote: { Order: body.stray } }
  Shipment: { format: json, promote: { Order: body.ship } }
  Sheet: { format: csv }
  Row: { format: json, promote: { Order: body.Id } }
maps:
  wrap: { from: Note, type: Shipment, body: { ship: "${source.body.note}" } }
ports:
  in: { receive: api, type: [Order, Note, Card, Ping, Brief, Stray] }
  packed: { receive: file, folder: packed, type: Note, decode: [base64], settle: 10ms }
  sheets: { receive: api, type: Sheet, split: body, item_type: Row }
  carrier: { send: http, url: "${settings.partner}/ship", ordered: true, retry: { count: 1, interval: 10ms } }
  notes: { send: file, folder: notes, filter: "message.type == 'Note'", map: [wrap] }
  bin: { send: discard, filter: "message.type in ['Card', 'Ping', 'Brief', 'Row']" }
orchestrations:
  sell:
    steps:
      - { receive: Order, as: order }
      - { construct: Shipment, as: shipment, body: { ship: "${order.body.order}" } }
      - { send: shipment, port: carrier }
