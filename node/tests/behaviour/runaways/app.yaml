application: runaways
messages:
  Go: { format: json }
ports:
  go: { receive: api }
policies:
  seesaw:
    facts: [it]
    rules:
      - { name: up, when: it.n == 0, set: { it.n: 1 } }
      - { name: down, when: it.n == 1, set: { it.n: 0 } }

orchestrations:
  bystander:
    steps: [{ receive: Go, filter: message.body.run == 'bystander' }, { delay: -1s }, { log: fine }]

  recursion:
    parameters: []
    steps: [{ call: recursion }]
  calls-itself:
    steps: [{ receive: Go, filter: message.body.run == 'call' }, { call: recursion }]

  offspring:
    parameters: []
    steps: [{ start: offspring }]
  starts-itself:
    steps: [{ receive: Go, filter: message.body.run == 'start' }, { start: offspring }]

  echo:
    steps: [{ receive: Go, filter: message.body.run == 'echo', as: go }, { send: go }]

  rules:
    steps:
      - { receive: Go, filter: message.body.run == 'rules' }
      - { rules: seesaw, facts: { it: { n: 0 } } }

  sleeper:
    steps: [{ receive: Go, filter: message.body.run == 'sleep' }, { delay: "9999-12-31T23:59:59Z" }]
