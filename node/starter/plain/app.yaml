# Takes an order, waits for its payment, and writes a shipment to a folder.
application: starter

settings:
  patience: 3d # how long an order waits; try --set patience=10s

messages:
  Order:
    format: json
    when: has(body.items) # tells it from a payment
    promote: { OrderId: body.id }
  Payment:
    format: json
    when: has(body.order)
    promote: { OrderId: body.order }
  Shipment: { format: json }

ports:
  in: { receive: api, type: [Order, Payment] }
  shipments: { send: file, folder: outbox, name: "${message.body.order}.json" }

orchestrations:
  fulfil:
    correlations:
      by_order: [OrderId]
    steps:
      - { receive: Order, as: order, initialize: by_order }
      - listen:
          - { receive: Payment, follow: by_order }
          - delay: ${settings.patience}
            steps:
              - terminate: it was never paid
      - construct: Shipment
        as: shipment
        body: { order: "${order.body.id}", items: "${order.body.items}" }
      - { send: shipment, port: shipments }
