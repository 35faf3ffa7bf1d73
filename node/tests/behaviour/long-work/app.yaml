application: long-work
messages:
  Order: { format: json }
ports:
  loops: { receive: api }
  draws: { receive: api }
  rules: { receive: api }
  out: { send: discard }
policies:
  mark:
    facts: [order]
    rules: [{ for_each: order.lines, as: line, when: line.n >= 0, set: { line.seen: true } }]
orchestrations:
  # Each value is large enough for rows of its own, and is saved after every few changes.
  loop:
    steps:
      - { receive: Order, as: order, filter: message.properties.Port == 'loops' }
      - set: { all: {}, text: "", early: "" }
      - for_each: range(3000)
        as: i
        steps:
          - set: { all: "${all + {i: i}}", text: "${text + string(i)}" }
          - set: { text: "${text};" }
          - { if: i % 3 == 2, then: [set: { all: "${all.without(i - 1) + {i - 2: -1}}" }] }
          - { if: i == 1500, then: [set: { early: "${text}" }] }
          - { if: i % 100 == 0, then: [delay: 1s] }
      - delay: 1s
      - log: ${size(all)} ${all.keys().slice(0, 4)} ${sum(all.values())}
      - log: ${text == range(3000).join(';') + ';'} ${early == range(1501).join(';') + ';'}
  # The second and third `set` take too long for the partition's thread.
  draw:
    steps:
      - { receive: Order, as: order, filter: message.properties.Port == 'draws' }
      - set: { ids: "${[uuid()]}" }
      - set: { ids: "${ids + [uuid()]}", at: "${now()}", total: "${sum(range(100000))}" }
      - scope: none
        steps: [set: { total: "${sum(range(100000)) / order.body.divisor}" }]
        catch: [{ steps: [log: caught] }]
      - log: ${size((ids + [uuid()]).distinct())} ${at == now()} ${total}
  rule:
    steps:
      - { receive: Order, as: order, filter: message.properties.Port == 'rules' }
      - { rules: mark, facts: { order: "${{'lines': range(66000).map(n, {'n': n})}}" }, as: result }
      - log: ${result.order.lines.all(line, line.seen)}
