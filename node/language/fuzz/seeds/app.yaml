application: a
messages: { T: { format: json, promote: { K: body.due } } }
ports:
  in: { receive: schedule, cron: "30 2 L * MON#1", zone: Europe/Oslo, split: "[body]", item_type: T }
  out: { send: http, url: "http://a/${message.id}", filter: "true", retry: { interval: PT1S } }
orchestrations:
  o: { correlations: { k: [K] }, steps: [{ receive: T, initialize: k }, { delay: 1d }] }
