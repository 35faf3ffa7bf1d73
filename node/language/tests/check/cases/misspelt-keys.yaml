# A misspelt key is read as the key that it stands for, so nothing else is reported.
application: keys
mesages:
  Order: { fromat: json, promote: { Id: body.id } }
ports:
  api: { recieve: api, type: Order }
  out: { send: file, foldr: out, retry: { cout: 1 } }
orchestrations:
  main:
    correlation:
      order: [Id]
    steps:
      - { recieve: Order, port: api, into: order, initialise: order }
      - { receive: Order, folow: order }
      - if: order.properties.Id == 1
        steps:
          - set: { a: 1 }
      - frobnicate: order
      - { send: order, port: out, log: "${a}" }
