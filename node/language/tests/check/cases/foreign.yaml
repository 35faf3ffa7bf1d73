# Another application's types, ports and properties cannot be known.
application: audit
messages:
  Note: { format: json }
ports:
  copies: { send: file, folder: copies, from: "*", filter: message.type == 'Invoice' }
orchestrations:
  audit:
    correlations:
      customer: [Customer]
    steps:
      - listen:
          - { receive: [acme.shop.Order, audit.Note], as: m, initialize: customer }
          - { receive: Refund, from: billing, port: refunds, as: m }
          - { receive: "*", from: "*", as: m, filter: message.properties.Region == 'no' }
      - if: m.type == 'Order'
        then:
          - log: ${m.properties.Total}
