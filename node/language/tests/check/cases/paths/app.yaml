application: paths
messages:
  Order: { format: xml, schema: [order.xsd, common.xsd], promote: { Id: body.ID } }
  Alone: { format: xml, root: Other, schema: order.xsd }
  Plain: { format: xml, root: Plain, validate: false }
ports:
  in: { receive: api, type: Order }
orchestrations:
  read:
    steps:
      - { receive: Order, as: order, filter: message.body.Order.Total > 0 }
      - log: ${order.body.Totl} ${order.body.Party.Name} ${order.body.Line.map(l, l['@sku'] + l.sku)}
      - for_each: order.body.Party
        as: party
        steps:
          - log: ${party.Nmae}
      - { construct: Order, as: copy, from: order, edit: { Party.Nam: x } }
