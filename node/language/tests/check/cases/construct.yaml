application: construct
messages:
  A: { format: json }
  B: { format: json }
maps:
  both: { type: [A, B], body: [{}, {}] }
  short: { type: [A, B], body: [{}] }
  slow: { type: B, worker: mapper }
  wrong: { type: B, worker: out }
ports:
  in: { receive: api, type: A, map: slow }
  out: { send: discard, map: both }
  mapper: { send: worker }
orchestrations:
  steps:
    steps:
      - { receive: A, as: m }
      - { construct: A, as: one, from: m, map: both }
      - { construct: [A, B], as: [a, b], from: m }
      - { construct: A, as: items, from: m, split: body, edit: { x: 1 } }
      - set: { m.body.x: 1, nobody.properties.X: 1 }
      - scope: atomic
        variables: { own: 1 }
        steps:
          - { construct: B, as: made, from: m, map: slow }
          - call: other.price
      - log: ${own}
