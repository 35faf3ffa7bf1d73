# Rules read and set facts, and a `rules` step gives each fact a value.
application: policies
messages:
  Order: { format: json, promote: { Id: body.id } }
policies:
  discount:
    facts: [order, customer]
    rules:
      - { when: ordr.total > 10, set: { order.discount: 0.1 } }
      - { set: { custmer.level: gold } }
      - { priority: high, set: { order.review: true } }
      - { for_each: order.lines, set: { order.count: 1 } }
      - { for_each: "order.lines.filter(l, l.n > 1)", as: line, set: { line.bulk: true } }
      - { set: { "order..total": 1 } }
      - { when: order.total >, halt: maybe }
      - { name: nothing, then: { order.total: 1 } }
  bare: { rules: [] }
orchestrations:
  main:
    steps:
      - { receive: Order, as: order }
      - { rules: discount, facts: { order: "${order.body}" } }
      - { rules: discount, facts: { order: 1, costumer: 2 } }
      - { rules: pricing.anything, facts: { any: 1 }, version: 0 }
      - { rules: discount }
