# Faults, properties, ports, policies and maps, each one slip away from its name.
application: misspelt-names
messages:
  Order: { format: json, promote: { Id: body.id } }
ports:
  orders: { receive: api }
  archive: { send: discard, filter: message.properties.ID == 1 }
  failures: { send: discard, filter: message.properties.ErrorCode == 'DeliveryFailed' }
maps:
  copy: { type: Order, body: "${source.body}" }
policies:
  discount: { facts: [order], rules: [set: { order.discount: 0 }] }
orchestrations:
  main:
    steps:
      - { receive: Order, port: ordres, as: order }
      - scope: none
        retry: { on: [DeliveryFialed] }
        steps:
          - { send: order, port: archvie }
          - { rules: discuont, facts: { order: "${order.body}" } }
          - { construct: Order, map: cpoy, from: order, as: copy }
          - log: ${order.properties.RecievedAt}
          - throw: OutOfStock
        catch:
          - { fault: [TimeOut, OutOfStok], as: error, steps: [throw: error] }
