application: versions
messages:
  Open: { format: json, when: has(body.open), promote: { Id: body.open } }
  Close: { format: json, when: has(body.close), promote: { Id: body.close } }
ports:
  in: { receive: api }
  out: { send: discard }
policies:
  greeting:
    facts: [it]
    rules: [{ name: greet, when: "true", set: { it.text: new } }]
orchestrations:
  case:
    correlations: { id: [Id] }
    steps:
      - { receive: Open, initialize: id, as: open }
      - { send: open, port: out }
      - log: version 2
      - { receive: Close, follow: id }
