application: xml
messages:
  Person: { format: xml, root: Person, promote: { Left: body.Left } }
  Name: { format: xml, root: Name }
  Lines: { format: text }
ports:
  people: { receive: api, type: Person }
  lines: { receive: api, type: Lines, split: "body.split('\\n')", item_type: Name }
policies:
  staff:
    facts: [person]
    rules:
      - { name: current, when: person.Left == null, set: { person.State: current } }
orchestrations:
  person:
    steps:
      - { receive: Person, as: m }
      - log: ${has(m.properties.Left)}
      - { rules: staff, facts: { person: "${m.body}" }, as: verdict }
      - log: ${verdict.person}
  name:
    steps:
      - { receive: Name, as: m }
      - log: ${m.body}
