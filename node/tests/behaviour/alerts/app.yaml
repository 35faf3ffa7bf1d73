application: alerts
settings: { ordered: false }
messages:
  Job: { format: json, when: has(body.job) }
  Note: { format: json, when: has(body.note) }
ports:
  in: { receive: api }
  all: { send: discard, filter: "message.type != 'Job' && !has(message.body.note)" }
  ledger:
    send: http
    url: https://ledger.example/
    filter: message.type == 'Note'
    ordered: ${settings.ordered}
    retry: { count: 3, interval: 1h }
  pager:
    send: http
    url: https://pager.example/
    filter: message.type == 'FermataAlert'
    retry: { count: 0 }
orchestrations:
  job:
    steps:
      - receive: Job
      - suspend: look
