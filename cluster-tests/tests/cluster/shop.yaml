application: shop
messages:
  Order: { format: json, when: has(body.order), promote: { Id: body.order } }
  Payment: { format: json, when: has(body.paid), promote: { Id: body.paid } }
  Reminder: { format: json, when: has(body.remind) }
  Note: { format: json, when: has(body.note) }
  Stray: { format: json, when: has(body.stray) }
  Ballast: { format: json, when: has(body.ballast) }
  Question: { format: json, promote: { Id: body.ask } }
  Line: { format: json }
ports:
  in: { receive: api, type: [Order, Payment, Reminder, Note, Stray, Ballast] }
  ask: { receive: api, type: Question, two_way: true }
  drop: { receive: file, folder: drop, settle: 10ms, type: Note }
  out: { send: file, folder: out }
  notes: { send: file, folder: notes, filter: "message.type == 'Note'" }
  bin: { send: discard, filter: "message.type == 'Ballast'" }
orchestrations:
  sell:
    correlations: { id: [Id] }
    steps:
      - { receive: Order, as: order, initialize: id }
      - { receive: Payment, follow: id }
      - { construct: Line, as: line, body: '${order.body.order}' }
      - { send: line, port: out }
  remind:
    steps:
      - { receive: Reminder, as: reminder }
      - delay: 2s
      - { construct: Line, as: line, body: '${reminder.body.remind}' }
      - { send: line, port: out }
  answer:
    correlations: { id: [Id] }
    steps:
      - { receive: Question, as: question, initialize: id }
      - { construct: Line, as: line, body: { to: '${question.body.ask}', token: '${uuid()}' } }
      - { reply: line, to: question }
