application: calls
messages:
  Go: { format: json }
ports:
  go: { receive: api }
  ask: { receive: api, two_way: true }
  partner: { send: http, url: "http://127.0.0.1:9/", reply: Go, filter: "message.body.run == 'pass'" }

orchestrations:
  factorial:
    parameters: [n]
    steps:
      - { if: n <= 1, then: [{ return: 1 }] }
      - delay: 1s
      - { call: factorial, with: { n: "${n - 1}" }, as: rest }
      - return: ${n * rest}

  caller:
    steps:
      - { receive: Go, filter: message.body.run == 'call' }
      - { call: factorial, with: { n: 5 }, as: result }
      - log: ${result}

  starter:
    steps:
      - { receive: Go, filter: message.body.run == 'start' }
      - { start: factorial, with: { n: 2 } }

  answer:
    steps:
      - { receive: Go, port: ask, filter: message.body.run == 'answer', as: question }
      - { if: has(question.body.wait), then: [{ suspend: thinking }] }
      - { if: has(question.body.quit), then: [{ terminate: no idea }] }
      - { construct: Go, as: answer, body: { is: 42 } }
      - { reply: answer, to: question, status: 201 }
