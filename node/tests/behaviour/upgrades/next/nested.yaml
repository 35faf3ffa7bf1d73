application: upgrades
messages:
  Open: { format: json, when: has(body.open), promote: { Id: body.open } }
  Close: { format: json, when: has(body.close), promote: { Id: body.close } }
ports:
  in: { receive: api }
  out: { send: discard }
orchestrations:
  case:
    correlations: { id: [Id] }
    steps:
      - { receive: Open, as: open, initialize: id }
      - name: reserve
        scope: long_running
        steps:
          - set: { share: "${open.body.open / open.body.by}" }
        compensation:
          - log: undone
      - name: rounds
        for_each: "[1, 2]"
        as: round
        steps:
          - { receive: Close, follow: id, as: close }
          - log: ended round ${round}
      - { scope: none, steps: [{ send: open, port: out }] }
