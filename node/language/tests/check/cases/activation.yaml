application: activation
messages:
  Order: { format: json, promote: { Id: body.id } }
orchestrations:
  late:
    steps:
      - log: starting
      - receive: Order
  timer:
    steps:
      - listen:
          - receive: Order
          - delay: 1s
  follows-first:
    correlations: { order: Id }
    steps:
      - { receive: Order, follow: order, timeout: 1h }
  uncorrelated:
    correlations: { order: Id, other: Id }
    steps:
      - { receive: Order, as: order }
      - { receive: Order }
      - { receive: Order, follow: order, timeout: never }
      - { send: order, initialize: [order, other] }
      - listen:
          - { receive: Order, follow: other, timeout: 1s }
