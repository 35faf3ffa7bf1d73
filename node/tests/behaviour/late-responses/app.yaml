application: late
messages:
  Ask: { format: json }
  Quote: { format: json }
ports:
  in: { receive: api, type: Ask }
  kept: { send: worker, reply: Quote }
  dropped: { send: worker, reply: Quote, unclaimed: discard }
  routed: { send: worker, reply: Quote, unclaimed: route }
  failures: { send: discard, filter: "message.type == 'FailedMessage'" }
orchestrations:
  ask:
    steps:
      - { receive: Ask, as: ask }
      - scope: none
        timeout: 1s
        steps: [{ request: ask, port: "${ask.body.port}", as: quote }]
        catch: [{ fault: Timeout, steps: [{ log: too late }] }]
  other:
    parameters: []
    steps: [{ log: never }]
