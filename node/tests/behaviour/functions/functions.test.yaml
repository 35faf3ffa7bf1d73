tests:
  a promotion, a filter, a map and a stylesheet call the same functions:
    - { publish: lines, body: <Line><Net>10.00</Net><Unit> 007 </Unit></Line> }
    - { publish: lines, body: <Line><Net>0.40</Net><Unit>7</Unit></Line> }
    - expect:
        sent:
          xslt: [text: 12.50 box none, text: 0.50 other none]
          body: [text: 12.50 box]

  a table has several keys, a title and its own decimal mark:
    - { publish: asks, body: { customer: ada, sku: A1 } }
    - { publish: asks, body: { customer: bob, sku: B2 } }
    - expect: { log: [1543.13], instances: [state: completed, reason: 'no key "B2"'] }
