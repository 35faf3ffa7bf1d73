application: policies
messages:
  Order: { format: json }
  Memo: { format: xml, root: Memo }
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
  stamping:
    facts: [memo]
    rules:
      - { name: stamp, priority: 1, set: { memo.Stamp: 1 } }
      - { name: each, for_each: memo.Line, as: line, set: { line.Seen: true } }
orchestrations:
  stamp:
    steps:
      - { receive: Memo, as: memo }
      - { rules: stamping, facts: { memo: "${memo.body}" }, as: stamped }
      - delay: 1s
      - log: ${size(stamped.memo.Line)} ${has(stamped.memo.Line)} ${size(stamped.memo.No.Such)}
  price:
    steps:
      - { receive: Order, as: order }
      - { rules: pricing, facts: { order: "${order.body}" }, as: priced }
