# An order without a `quantity` fails at its bill. The others are sent, and wait for their payment.
application: shop
messages:
  Order: { format: json, promote: { Id: body.id } }
  Payment: { format: json, promote: { Id: body.id } }
  Bill: { format: json }
ports:
  orders: { receive: api, type: Order }
  payments: { receive: api, type: Payment }
  bills: { send: file, folder: bills }
orchestrations:
  sale:
    correlations: { id: [Id] }
    steps:
      - { receive: Order, as: order, initialize: id }
      - { construct: Bill, as: bill, body: { total: "${order.body.quantity * 25}" } }
      - { send: bill, port: bills }
      - { receive: Payment, as: payment, follow: id }
