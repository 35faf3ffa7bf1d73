application: compensation
messages:
  Go: { format: json }
ports:
  go: { receive: api }

orchestrations:
  last-first:
    steps:
      - { receive: Go, filter: message.body.run == 'last-first' }
      - scope: long_running
        steps:
          - for_each: "[1, 2, 3]"
            as: leg
            steps:
              - scope: atomic
                steps: [{ set: { booking: "b${leg}" } }]
                compensation: [{ delay: 1s }, { log: "undo ${booking}" }]
          - throw: Broken
        catch:
          - steps: [{ compensate: all }, { compensate: all }, { log: done }]

  by-name:
    steps:
      - { receive: Go, filter: message.body.run == 'by-name' }
      - scope: long_running
        steps:
          - { name: hotel, scope: atomic, steps: [{ log: hotel }], compensation: [{ log: undo hotel }] }
          - { name: car, scope: atomic, steps: [{ log: car }], compensation: [{ log: undo car }] }
          - { if: "true", then: [{ throw: Broken }] }
          - { name: boat, scope: atomic, steps: [{ log: boat }], compensation: [{ log: undo boat }] }
        catch:
          - steps: [{ compensate: boat }, { compensate: hotel }, { compensate: all }]

  passing-through:
    steps:
      - { receive: Go, filter: message.body.run == 'passing-through' }
      - scope: none
        steps:
          - scope: long_running
            steps:
              - scope: long_running
                steps:
                  - { scope: atomic, steps: [{ log: a }], compensation: [{ log: undo a }] }
                  - { scope: atomic, steps: [{ log: b }], compensation: [{ log: undo b }] }
              - throw: Broken
        catch: [{ steps: [{ log: caught }] }]

  stuck:
    variables: { amount: 1 }
    steps:
      - { receive: Go, filter: message.body.run == 'stuck' }
      - scope: long_running
        steps:
          - { scope: atomic, steps: [{ set: { amount: 2 } }], compensation: [{ log: "refund ${amount}" }] }
          - set: { amount: 3 }
          - throw: Broken

  retried:
    steps:
      - { receive: Go, filter: message.body.run == 'retried' }
      - scope: long_running
        retry: { count: 1 }
        steps:
          - { scope: atomic, steps: [{ log: charge }], compensation: [{ log: refund }] }
          - throw: RetryTransaction
