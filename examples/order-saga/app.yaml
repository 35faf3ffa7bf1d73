# Reserves stock, charges a card and books a shipment, at three services that share no transaction.
# If one of them refuses or takes too long, what was done before it is undone, last first.
application: order-saga

settings:
  stock: http://127.0.0.1:9001
  payments: http://127.0.0.1:9002
  carrier: http://127.0.0.1:9003
  patience: 2m # how long the carrier has, retries included

messages:
  Order: { format: json }
  Confirmation: { format: json } # each service answers with { "id": ... }
  Outcome: { format: json }

ports:
  orders: { receive: api, type: Order }
  # A retry has the same Idempotency-Key, by which a service knows not to do the work twice.
  reserve: { send: http, url: "${settings.stock}/reservations", reply: Confirmation }
  charge: { send: http, url: "${settings.payments}/charges", reply: Confirmation }
  ship: { send: http, url: "${settings.carrier}/shipments", reply: Confirmation }
  release: { send: http, url: "${settings.stock}/reservations/${message.body.id}/release" }
  refund: { send: http, url: "${settings.payments}/charges/${message.body.id}/refund" }
  outcomes: { send: file, folder: outcomes, name: "${message.body.order}.json" }

orchestrations:
  fulfil:
    steps:
      - { receive: Order, port: orders, as: order }
      - scope: long_running
        steps:
          # A compensation runs only if its scope completed, and sees the variables it ended with.
          - name: reservation
            scope: long_running
            steps:
              - { request: order, port: reserve, as: reservation }
            compensation:
              - { send: reservation, port: release, await: delivery }
          - name: payment
            scope: long_running
            steps:
              - { request: order, port: charge, as: payment }
            compensation:
              # If this fails, nothing catches it: the instance is suspended here until it is resumed.
              - { send: payment, port: refund, await: delivery }
          # The timeout stops the retries. A booking that is confirmed all the same is suspended as
          # Unclaimed, for an operator to cancel.
          - name: shipping
            scope: none
            timeout: ${settings.patience}
            steps:
              - { request: order, port: ship, as: shipment }
          - construct: Outcome
            as: outcome
            body: { order: "${order.body.id}", state: shipped, shipment: "${shipment.body.id}" }
        catch:
          - fault: [DeliveryFailed, Timeout]
            as: error
            steps:
              - compensate: all
              - construct: Outcome
                as: outcome
                body: { order: "${order.body.id}", state: cancelled, cause: "${error.type}" }
      - { send: outcome, port: outcomes }
