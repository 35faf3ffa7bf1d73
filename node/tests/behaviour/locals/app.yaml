application: locals
messages:
  Go: { format: json, promote: { Run: body.run } }
  Out: { format: json, promote: { Id: body.id } }
ports:
  go: { receive: api, type: Go, two_way: true }
  out: { send: discard, filter: message.type == 'Out' }
orchestrations:
  hide:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'hide'" }
      - set: { n: 1 }
      - scope: long_running
        name: inner
        variables: { n: "${n + 10}" }
        steps:
          - delay: 1s
          - set: { n: "${n + 1}", made: inside }
          - log: ${n}
        compensation:
          - log: undo ${n}
      - log: ${n} ${made}
      - scope: none
        steps:
          - throw: Stop
        catch:
          - steps:
              - compensate: inner
  retry:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'retry'" }
      - scope: none
        variables: { n: 0 }
        retry: { count: 1, interval: 1s, on: [Declined] }
        steps:
          - set: { n: "${n + 1}" }
          - { throw: Declined, data: { tries: "${n}", order: "${m}" } }
        catch:
          - as: error
            steps:
              - delay: 1s
              - log: ${n} ${error.data.tries} ${error.data.order.body.run}
  atomic:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'atomic'" }
      - set: { n: 1, outer: 1 }
      - scope: atomic
        variables: { n: 5 }
        steps:
          - set: { n: 6, outer: "${n}" }
      - log: ${n} ${outer}
  properties:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'properties'" }
      - { construct: Out, as: out, body: { id: own }, properties: { Gone: 1 } }
      - set:
          m.properties.Id: other
          out.properties: ${m.properties}
          out.properties.Priority: high
          out.properties.Gone: null
      - delay: 1s
      - send: out
      - { reply: m, to: m }
