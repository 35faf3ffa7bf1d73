application: payments
messages:
  Payment: { format: json }
ports:
  in: { receive: api }
  bank:
    send: http
    url: http://bank.example
    filter: "true"
    delivery: at_most_once
    retry: { count: 1, statuses: [503, 507, 504] }
    backup: { send: discard }
