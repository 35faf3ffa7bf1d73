# Whatever leaves has a `stream`, and in `numbers` the messages of that stream which it accounts
# for. A `token` is drawn by the turn that sends it, so a turn that ran twice shows.
application: chaos
settings: { edition: 0 }
messages:
  Item: { format: json, when: "body.type == 'Item'", promote: { Stream: body.stream } }
  Event: { format: json, when: "body.type == 'Event'", promote: { Stream: body.stream } }
  Question: { format: json, when: "body.type == 'Question'" }
  Alarm: { format: json, when: "body.type == 'Alarm'" }
  Entry: { format: json, when: "body.type == 'Entry'" }
  Batch: { format: json }
  Note: { format: json }
ports:
  in: { receive: api, type: [Item, Event, Alarm, Entry] }
  desk: { receive: api, type: Question, two_way: true }
  inbox: { receive: file, folder: inbox, type: Item, settle: 50ms }
  outbox: { send: file, folder: outbox, filter: "message.type == 'Batch'" }
  ordered:
    send: http
    url: http://PARTNER/ordered
    filter: message.type == 'Batch' || message.type == 'Entry'
    ordered: { by: message.body.stream }
  partner: { send: http, url: "http://PARTNER/echo", reply: Note }
  bell: { send: http, url: "http://PARTNER/bell" }
orchestrations:
  # Items that come while it is closing are left in the mailbox, for the next instance.
  convoy:
    correlations: { stream: [Stream] }
    steps:
      - { receive: Item, initialize: stream, as: item }
      - set: { numbers: "${item.body.numbers}", due: "${now() + duration('300ms')}" }
      - while: now() < due
        steps:
          - listen:
              - receive: Item
                follow: stream
                as: item
                steps: [{ set: { numbers: "${numbers + item.body.numbers}" } }]
              - delay: ${due}
      - delay: 100ms
      - construct: Batch
        as: batch
        body: { stream: "${item.body.stream}", numbers: "${numbers}", token: "${uuid()} ${now()}" }
      - send: batch

  # It starts on any partition, and takes one event from a key that may live on another.
  desk:
    correlations: { stream: [Stream] }
    steps:
      - { receive: Question, as: question }
      - { initialize: stream, with: { Stream: "${question.body.stream}" } }
      - { receive: Event, follow: stream, as: event }
      - construct: Note
        as: note
        body:
          stream: ${event.body.stream}
          numbers: ${event.body.numbers}
          token: ${uuid()} ${now()}
      - { request: note, port: partner, as: echo }
      - { reply: echo, to: question }

  alarm:
    steps:
      - { receive: Alarm, as: alarm }
      - set: { due: "${now() + duration('1s')}" }
      - delay: ${due}
      - construct: Note
        as: note
        body:
          stream: ${alarm.body.stream}
          numbers: ${alarm.body.numbers}
          token: ${uuid()} ${now()}
          early: ${now() < due}
          edition: ${settings.edition}
      - { send: note, port: bell }
