application: followers
messages:
  Order: { format: json, promote: { Id: body.id } }
  Receipt: { format: json, promote: { Id: body.id } }
  Refund: { format: json, promote: { Id: body.id } }
orchestrations:
  first:
    correlations: { order: [Id] }
    steps:
      - { receive: Order, initialize: order }
      - { receive: Receipt, follow: order }
      - { receive: Refund, follow: order, filter: message.body.full }
  second:
    correlations: { order: [Id] }
    steps:
      - { receive: Order, initialize: order }
      - { receive: Receipt, follow: order }
      - { receive: Refund, follow: order, filter: "!message.body.full" }
