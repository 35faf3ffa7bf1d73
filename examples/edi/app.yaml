# Takes purchase orders (850) from trading partners, and answers each interchange with a 997. It then
# sends an invoice (810) for each order, and reports one that its partner rejects or never acknowledges.
#
#   fermata run examples/edi examples/edi/samples --set patience=1s --until-idle
application: edi

settings:
  us: FERMATA
  patience: 24h # how long a partner has to acknowledge an invoice

messages:
  Order:
    format: x12
    set: "850"
    loops:
      Party: [N1, N2, N3, N4]
      Line: [PO1, PID]
    promote: { OrderNumber: body.BEG.BEG03 }
  Invoice:
    format: x12
    set: "810"
    promote: { InvoiceNumber: body.BIG.BIG02 }
  Acknowledgement: { format: x12, set: "997" }
  Alert: { format: json }

ports:
  inbox: { receive: file, folder: inbox, type: [Order, Acknowledgement], acknowledge: partners }
  partners:
    send: file
    folder: outbox/partners
    name: ${message.properties.EdiReceiver}-${message.properties.EdiControlNumber}.edi
    # An invoice has the properties of its order, whose sender is the partner.
    envelope:
      sender: ${settings.us}
      receiver: ${message.properties.EdiSender}
      receiver_qualifier: ${message.properties.EdiSenderQualifier}
      line_breaks: true
  alerts: { send: file, folder: outbox/alerts }

orchestrations:
  bill:
    correlations:
      # An acknowledgement comes with the properties of the set that it is about.
      by_invoice: [InvoiceNumber]
    steps:
      - { receive: Order, as: order }
      - construct: Invoice
        as: invoice
        from: order
        body:
          BIG:
            BIG01: ${now().format('%Y%m%d')}
            BIG02: ${order.properties.EdiSender}-${order.properties.OrderNumber}
            BIG04: ${order.properties.OrderNumber}
          Party: ${order.body.Party}
          IT1: >-
            ${order.body.Line.PO1.map(it, {
              'IT101': string(it.PO101), 'IT102': string(it.PO102), 'IT103': string(it.PO103), 'IT104': string(it.PO104),
              'IT106': string(it.PO106), 'IT107': string(it.PO107)
            })}
          # In cents, as X12 has it.
          TDS: { TDS01: "${int(round(sum(order.body.Line.PO1.map(it, decimal(it.PO102) * decimal(it.PO104))) * 100))}" }
          CTT: { CTT01: "${size(order.body.Line)}" }
      - { send: invoice, port: partners, initialize: by_invoice }
      - listen:
          - receive: Acknowledgement
            as: answer
            follow: by_invoice
            steps:
              - if: answer.properties.EdiAckStatus == 'rejected'
                then:
                  - { construct: Alert, as: alert, body: { rejected: "${invoice.properties.InvoiceNumber}" } }
                  - { send: alert, port: alerts }
          - delay: ${settings.patience}
            steps:
              - { construct: Alert, as: alert, body: { unacknowledged: "${invoice.properties.InvoiceNumber}" } }
              - { send: alert, port: alerts }
