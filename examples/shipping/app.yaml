# Takes new orders from a table, looks up each one's customer, uploads a shipping note to the carrier,
# books the shipment and mails the customer. `schema.sql` makes the tables.
application: shipping

settings:
  database: postgres://shop@127.0.0.1/shop
  carrier: sftp://shop@127.0.0.1/~/notes
  carrier_key: SHA256:0000000000000000000000000000000000000000000 # ask the carrier for its own
  mail: smtp://127.0.0.1:2525

messages:
  Order: { format: json, promote: { OrderId: body.id } }
  Customers: { format: json }
  Note: { format: xml, root: ShippingNote }

ports:
  orders:
    receive: sql
    url: ${settings.database}
    password: ${secret('DB')}
    every: 1s
    query: SELECT id, customer, total FROM orders WHERE NOT taken ORDER BY id
    key: id
    after: UPDATE orders SET taken = true WHERE id = :id
    type: Order
  customers:
    send: sql
    url: ${settings.database}
    password: ${secret('DB')}
    statement: SELECT name, address, email FROM customers WHERE id = :id
    parameters: { id: "${message.body.customer}" }
    reply: Customers
  carrier:
    send: sftp
    url: ${settings.carrier}
    private_key: ${secret('CARRIER')}
    host_key: ${settings.carrier_key}
    name: order-${message.body.Order}.xml
  shipments:
    send: sql
    url: ${settings.database}
    password: ${secret('DB')}
    statement: INSERT INTO shipments (order_id, total) VALUES (:id, :total)
    parameters: { id: "${message.body.id}", total: "${message.body.total}" }
  mail:
    send: smtp
    url: ${settings.mail}
    sender: Shop <shop@example.com>
    to: ${message.properties.Email}
    subject: Order ${message.body.Order} is on its way
    text: Dear ${message.body.Name}, your shipping note is attached.
    attach: note.xml

orchestrations:
  ship:
    steps:
      - { receive: Order, as: order }
      - { request: order, port: customers, as: found }
      - if: size(found.body.rows) != 1
        then: [suspend: "there is no customer ${order.body.customer}"]
      - set: { customer: "${found.body.rows[0]}" }
      - construct: Note
        as: note
        body:
          Order: ${order.body.id}
          Name: ${customer.name}
          Address: ${customer.address}
          Value: ${order.body.total}
        properties: { Email: "${customer.email}" }
      # The customer hears of it only once the carrier has the note.
      - { send: note, port: carrier, await: delivery }
      - { send: order, port: shipments }
      - { send: note, port: mail }
