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
    rules: [{ name: greet, when: "true", set: { it.text: old } }]
orchestrations:
  case:
    correlations: { id: [Id] }
    steps:
      - { receive: Open, initialize: id }
      - { receive: Close, follow: id, as: close }
      - { rules: greeting, facts: { it: {} }, as: newest }
      - { rules: greeting, facts: { it: {} }, as: first, version: 1 }
      - log: version 1, ${newest.it.text} and ${first.it.text}
      - { send: close, port: out }
