# Each message from outside has one subscriber. `promises.rs` reads what the instances log.
application: app
settings: { edition: 1 }
messages:
  Item: { format: json, when: "body.t == 'Item'", promote: { K: body.k } }
  Order: { format: json, when: "body.t == 'Order'" }
  Event: { format: json, when: "body.t == 'Event'", promote: { K: body.k } }
  Question: { format: json, when: "body.t == 'Question'", promote: { K: body.k } }
  Entry: { format: json, when: "body.t == 'Entry'" }
  Out: { format: json, promote: { K: body.k } }
ports:
  in: { receive: api, type: [Item, Order, Event, Entry] }
  desk: { receive: api, type: Question, two_way: true }
  out: { send: discard }
  ordered:
    send: http
    url: http://127.0.0.1:9/
    filter: message.type == 'Entry'
    ordered: { by: message.body.k }
    retry: { count: 1, interval: 200ms }
  partner:
    send: http
    url: http://127.0.0.1:9/
    reply: Out
    ordered: { by: message.body.k }
    retry: { count: 1, interval: 200ms }
orchestrations:
  # Its instance lives with its key, and waits for ordered queues that may be in other partitions.
  convoy:
    correlations: { batch: { by: [K], hold: 3s } }
    steps:
      - { receive: Item, initialize: batch, as: m }
      - log: holds batch ${m.body.k} any
      - for_each: "[1, 2]"
        steps:
          - set: { due: "${now() + duration('400ms')}" }
          - listen:
              - { receive: Item, follow: batch }
              - { delay: "${due}", steps: [{ log: "missed batch ${m.body.k} any ${due}" }] }
      - { construct: Out, as: out, body: { k: "${m.body.n % 2}", n: "${m.body.n}" } }
      - scope: none
        timeout: 600ms
        steps:
          - if: m.body.n % 3 == 0
            then: [{ send: out, port: ordered, await: delivery }]
            else:
              - { request: out, port: partner, as: echo }
              - log: echoed ${m.body.n} ${echo.body.n}
        catch: [{ fault: Timeout, steps: [{ log: withdrew }] }]

  # It starts anywhere, and claims two keys in turn. Each edition wants only its own messages.
  visitor:
    correlations: { case: { by: [K], hold: 3s } }
    steps:
      - { receive: Order, as: m }
      - for_each: "[m.body.k, m.body.n % 3]"
        as: k
        steps:
          - scope: none
            timeout: 2s
            steps:
              - if: m.body.n % 2 == 0
                then: [{ initialize: case, with: { K: "${k}" } }]
                else:
                  - { construct: Out, as: out, body: { k: "${k}" } }
                  - { send: out, port: out, initialize: case }
            catch: [{ fault: Timeout, steps: [{ terminate: tired of waiting in line }] }]
          - log: holds case ${k} ${settings.edition}
          - set: { due: "${now() + duration('500ms')}" }
          - listen:
              - receive: Event
                follow: case
                filter: message.body.edition == settings.edition
              - receive: Question
                follow: case
                filter: message.body.edition == settings.edition
                as: question
                steps:
                  - { construct: Out, as: answer, body: { n: "${question.body.n}" } }
                  - { reply: answer, to: question }
              - { delay: "${due}", steps: [{ log: "missed case ${k} ${settings.edition} ${due}" }] }
          - set: { due: "${now() + duration('300ms')}" }
          - scope: none
            steps:
              - receive: Event
                follow: case
                filter: message.body.edition == settings.edition
                timeout: ${due}
            catch:
              - fault: Timeout
                steps: [{ log: "missed case ${k} ${settings.edition} ${due} Event" }]
          - log: leaves case ${k}
