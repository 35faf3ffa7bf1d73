application: bank
messages:
  Receipt: { format: json }
ports:
  ledger: { send: discard }
orchestrations:
  charge:
    parameters: [order]
    steps:
      - scope: long_running
        steps:
          - { construct: Receipt, as: receipt, body: { amount: "${order.body.amount}" } }
          - { send: receipt, port: ledger }
        compensation:
          - { if: has(order.body.sticks), then: [suspend: stuck] }
          - log: released
      - delay: ${order.body.?takes.orValue('1s')}
      - if: order.body.amount > 100
        then:
          - { throw: Declined, data: 100 }
      - return: ${receipt}
