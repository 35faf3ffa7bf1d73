application: policies
messages:
  Order: { format: json }
ports:
  in: { receive: api }
policies:
  pricing:
    facts: [order]
    rules:
      - { name: review, when: has(order.discount) && order.discount > 0.05, set: { order.review: true } }
      - { name: small, when: order.total > 0, set: { order.label: small } }
      - { name: large, priority: 10, when: order.total >= 1000, set: { order.discount: 0.1 } }
      - { name: blocked, priority: 20, when: has(order.blocked), set: { order.label: blocked }, halt: true }
      - name: bulk
        for_each: order.lines
        as: line
        when: line.count >= 10
        set: { line.bulk: true }
orchestrations:
  price:
    steps:
      - { receive: Order, as: order }
      - { rules: pricing, facts: { order: "${order.body}" }, as: priced }
