# Has a worker price each order, and replies with the quote.
application: starter

messages:
  Order: { format: json }
  Quote: { format: json }

ports:
  orders: { receive: api, type: Order, two_way: true }
  pricing: { send: worker, reply: Quote, retry: { count: 3, interval: 5s } }

orchestrations:
  quote:
    steps:
      - { receive: Order, as: order }
      - { request: order, port: pricing, as: quote }
      - reply: quote
