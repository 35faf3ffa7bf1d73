# A call names an orchestration that has parameters, and gives each a value.
application: calls
messages:
  Order: { format: json, promote: { Id: body.id } }
orchestrations:
  main:
    steps:
      - { receive: Order, as: order }
      - { call: chrage, with: { order: "${order}", amount: 1 } }
      - { call: charge, with: { order: "${order}", amuont: 1 } }
      - { call: charge, with: { order: "${order}" } }
      - { start: charge }
      - { start: main }
      - { call: tidy, with: { all: true } }
  charge:
    parameters: [order, amount]
    steps:
      - return: ${amount + fee}
  tidy:
    parameters: []
    steps:
      - receive: Order
  twice:
    parameters: [a, a, settings]
    steps: [log: "${a}"]
