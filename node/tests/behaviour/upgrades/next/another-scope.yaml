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
      - scope: long_running
        steps:
          - { send: open, port: out }
        compensation:
          - log: undone
      - { name: announce, send: open, port: out }
      - name: rounds
        for_each: "[1, 2]"
        as: round
        steps:
          - { receive: Close, follow: id, as: close }
          - log: ended round ${round}
