application: unknown
settings: { window: 10s }
messages:
  Order: { format: json, promote: { Year: body.year } }
  Batch: { format: json }
ports:
  api: { receive: api, type: Odrer }
  out: { send: file, folder: out, filter: message.type == 'Btach' }
  either:
    send: file
    folder: out
    filter: message.type == 'Order' || !(message.type in ['Batch', 'Oder'])
orchestrations:
  main:
    correlations:
      year: [Year]
      region: [Region]
    steps:
      - receive: Order
        port: out
        filter: message.properties.Yaer == 2024
        as: order
        initialize: yaer
      - { receive: Invoice, follow: year, port: apii }
      - { send: order, port: api }
      - { send: order, port: otu }
      - { construct: Bach, as: batch, body: "${order.bdy}" }
      - delay: ${settings.windw}
      - if: batch.type != 'Btch' && 'a' + batch.type == 'aBatch'
        then:
          - log: ${instance.name} ${order.total}
