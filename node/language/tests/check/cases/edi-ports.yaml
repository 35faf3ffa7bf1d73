application: edi
messages:
  Order: { format: x12, set: "850" }
  Note: { format: json }
ports:
  unknown: { receive: api, type: Order, acknowledge: akcs }
  plain: { receive: api, type: Note, acknowledge: acks }
  waiting: { receive: api, type: Order, two_way: true, acknowledge: { port: acks, with: 998 } }
  acks: { send: discard }
  nameless: { send: discard, envelope: { sender: US, start: 1000000000, batch: { count: 0 } } }
