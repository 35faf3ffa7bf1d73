# These run in virtual time, with no node.
tests:
  a paid order is shipped:
    - { publish: in, file: samples/order.json }
    - { publish: in, file: samples/payment.json }
    - expect:
        sent:
          shipments: [{ body: { order: A1 } }]
        instances: [{ state: completed }]

  an order that is never paid is given up:
    - { publish: in, file: samples/order.json }
    - advance: 3d
    - expect:
        sent: { shipments: 0 }
        instances: [{ state: terminated }]
