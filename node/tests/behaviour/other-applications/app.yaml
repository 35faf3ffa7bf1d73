application: shop
messages:
  Go: { format: json }
ports:
  go: { receive: api }
orchestrations:
  call:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'call'" }
      - { call: bank.charge, with: { order: "${m}" }, as: receipt }
      - log: ${receipt.type} ${receipt.body.amount}
  guard:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'guard'" }
      - scope: none
        timeout: 1m
        steps:
          - { call: bank.charge, with: { order: "${m}" } }
        catch:
          - fault: [Declined, Timeout, CallFailed]
            as: error
            steps:
              - log: ${error.type} ${error.?data.orValue('-')}
  start:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'start'" }
      - { start: bank.charge, with: { order: "${m}" } }
  misfit:
    steps:
      - { receive: Go, as: m, filter: "message.body.run == 'misfit'" }
      - { call: bank.charge, with: { ordre: "${m}" } }
