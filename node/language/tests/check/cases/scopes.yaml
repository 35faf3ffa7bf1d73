# What an expression may read depends on where it stands.
application: scopes
messages:
  Order:
    format: json
    when: message.type == 'Order'
    promote: { At: now(), Id: bdy.id }
ports:
  out:
    send: file
    folder: out/${message.type}
    name: ${message.id}.json
    filter: body.total > 10
    timeout: ${duration('soon')}
orchestrations:
  main:
    correlations: { order: [Id] }
    steps:
      - { receive: Order, as: order, initialize: order }
      - { receive: Order, follow: order, filter: message.id != order.id }
