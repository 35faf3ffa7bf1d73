application: shop
settings:
  partner: http://127.0.0.1:9
messages:
  Order:
    format: json
    when: has(body.order)
    promote: { Order: body.order, Region: body.region }
  Payment:
    format: json
    when: has(body.paid)
    promote: { Order: body.paid }
  Invoice:
    format: xml
    root: Invoice
    promote: { Currency: string(body.Currency) }
  Shipment: { format: json }
  Remittance: { format: x12, set: "820" }
ports:
  orders: { receive: api, type: [Order, Payment] }
  invoices: { receive: api, type: Invoice }
  remittances: { receive: api, type: Remittance }
  carrier:
    send: http
    url: ${settings.partner}/shipments
    retry: { count: 2, interval: 50ms }
  ledger:
    send: http
    url: ${settings.partner}/ledger
    filter: message.type == 'Invoice' && message.properties.Currency == 'EUR'
    ordered: true
    retry: { count: 1, interval: 50ms }
  reminders: { send: worker }
  archive: { send: discard, filter: "message.type == 'Payment'" }
policies:
  discount:
    facts: [order]
    rules:
      - name: large order
        when: order.total > 1000
        set: { order.discount: 5 }
orchestrations:
  fulfil:
    correlations: { order: [Order] }
    steps:
      - receive: Order
        as: order
        initialize: order
        filter: message.properties.Region == 'EU'
      - set: { total: "${order.body.total}" }
      - rules: discount
        facts: { order: { total: "${total}", discount: 0 } }
        as: terms
      - listen:
          - receive: Payment
            follow: order
            steps:
              - name: shipping
                scope: long_running
                steps:
                  - construct: Shipment
                    as: shipment
                    body: { order: "${order.body.order}", total: "${total}" }
                  - { send: shipment, port: carrier, await: delivery }
          - delay: 14d
            steps:
              - { send: order, port: reminders }
              - terminate: never paid
      - if: total > 1000
        then:
          - log: a large order has shipped
