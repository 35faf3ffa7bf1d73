application: xslt
settings: { sender: ACME }
messages:
  Order: { format: xml, root: Order }
  Note: { format: text }
maps:
  note:
    type: Note
    xslt: note.xsl
    with:
      sender: ${settings.sender}
      count: ${int(source.body.Count)}
ports:
  orders: { receive: api, type: Order }
  notes: { send: discard, map: note, filter: message.type == 'Order' }
orchestrations:
  describe:
    steps:
      - { receive: Order, as: order }
      - construct: Note
        as: note
        from: order
        map: note
        with:
          sender: it's "quoted"
          urgent: false
          reference: ${uuid()}
          id: 12345678901234567890
          units: ${order.body.Unit}
      - log: ${note.body}
