application: scopes
messages:
  Go: { format: json }
ports:
  go: { receive: api }
  out: { send: discard }
  partner: { send: http, url: "http://127.0.0.1:9/", reply: Go, retry: { count: 0 } }

orchestrations:
  uncaught:
    variables: { divisor: 0 }
    steps:
      - { receive: Go, filter: message.body.run == 'uncaught' }
      - log: before
      - set: { share: "${10 / divisor}" }
      - log: after ${divisor}

  handlers:
    steps:
      - { receive: Go, filter: message.body.run == 'handlers', as: go }
      - scope: none
        steps:
          - scope: none
            steps:
              - { name: culprit, throw: "${go.body.fault}", message: on purpose }
            catch:
              - { fault: [Red, Green], as: error, steps: [{ log: "inner ${error.type}" }] }
              - { fault: Blue, as: error, steps: [{ throw: "${error}" }] }
          - log: went on
        catch:
          - { as: error, steps: [{ log: "outer ${error.type}: ${error.message}" }] }

  atomic:
    variables: { count: 0, fails: true }
    steps:
      - { receive: Go, filter: message.body.run == 'atomic', as: go }
      - scope: atomic
        steps:
          - set: { count: "${count + 1}" }
          - { send: go, port: out }
          - { if: fails, then: [{ throw: Broken }] }
      - log: count ${count}

  atomic-caught:
    variables: { count: 0 }
    steps:
      - { receive: Go, filter: message.body.run == 'atomic-caught', as: go }
      - scope: atomic
        steps:
          - set: { count: 1 }
          - { send: go, port: out }
          - throw: Broken
        catch: [{ steps: [{ log: "count ${count}" }] }]

  timeout:
    steps:
      - { receive: Go, filter: message.body.run == 'timeout', as: go }
      - scope: long_running
        timeout: 10s
        steps:
          - { request: go, port: partner, as: answer }
          - log: answered
        catch: [{ fault: Timeout, steps: [{ log: late }] }]

  overdue:
    steps:
      - { receive: Go, filter: message.body.run == 'overdue' }
      - { scope: long_running, timeout: 10s, steps: [{ delay: 15s }] }

  retry:
    steps:
      - { receive: Go, filter: message.body.run == 'retry', as: go }
      - scope: none
        retry: { count: 2, interval: 1m, on: [DeliveryFailed] }
        steps: [{ request: go, port: partner }]

  retry-then-catch:
    steps:
      - { receive: Go, filter: message.body.run == 'retry-then-catch' }
      - scope: atomic
        retry: { count: 2 }
        steps: [{ throw: RetryTransaction, delay_for: 1h }]
        catch: [{ steps: [{ log: "gave up at ${now()}" }] }]

  siblings:
    steps:
      - { receive: Go, filter: message.body.run == 'siblings', as: go }
      - scope: none
        steps:
          - parallel:
              - steps: [{ request: go, port: partner }, { log: answered }]
              - steps: [{ delay: 1s }, { throw: Broken }]
        catch: [{ steps: [{ log: cancelled }] }]

  status:
    steps:
      - { receive: Go, filter: message.body.run == 'status', as: go }
      - scope: none
        steps: [{ name: ask, request: go, port: partner, as: answer }]
        catch:
          - fault: DeliveryFailed
            as: error
            steps: [{ log: "${error.step} ${error.status} ${error.body}" }]
          - { fault: InvalidMessage, steps: [{ log: unreadable }] }

  shared-variable:
    steps:
      - { receive: Go, filter: message.body.run == 'shared-variable', as: go }
      - for_each: "[1, 2]"
        as: n
        concurrency: 2
        steps: [{ construct: Go, as: go, body: { n: "${n}" } }, { request: go, port: partner }]

  race:
    steps:
      - { receive: Go, filter: message.body.run == 'race', as: go }
      - scope: long_running
        steps:
          - parallel:
              - steps: [{ delay: 5s }, { throw: Broken }]
              - steps:
                  - { scope: long_running, steps: [{ request: go, port: partner }], compensation: [{ log: undo }] }
        catch: [{ steps: [{ compensate: all }] }]
