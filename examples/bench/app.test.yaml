tests:
  a job goes through the worker three times, and back to its caller:
    - answer: step
      with: { body: { id: "${message.body.id}", hops: "${message.body.hops + 1}" } }
    - { publish: relay, body: { id: a, hops: 0 } }
    - expect:
        sent: { step: 3 }
        replies: [{ status: 200, body: { id: a, hops: 3 } }]
        instances: [{ orchestration: relay, state: completed }]

  a finish is answered with its own job:
    - { publish: start, body: { id: a, hops: 1 } }
    - { publish: start, body: { id: b, hops: 2 } }
    - restart: true
    - { publish: finish, body: { id: b } }
    - expect:
        replies: [{ body: { id: b, hops: 2 } }]
        instances: [{ state: waiting }, { state: completed }]

  a finish that comes early waits for its job:
    - { publish: finish, body: { id: a } }
    - expect: { replies: 0, instances: 0, messages: [{ type: Finish, state: held }] }
    - { publish: start, body: { id: a, hops: 1 } }
    - expect: { replies: [{ body: { id: a, hops: 1 } }], messages: 0 }
