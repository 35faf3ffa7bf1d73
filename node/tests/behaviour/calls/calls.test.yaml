tests:
  a call runs inline, with variables of its own:
    - { publish: go, body: { run: call } }
    - advance: 2s
    - restart: true
    - advance: 2s
    - expect: { log: [120], instances: 1 }

  a started orchestration is an instance of its own:
    - { publish: go, body: { run: start } }
    - expect: { instances: [{ state: completed }, { orchestration: factorial, state: waiting }] }

  a repeated key gets the first reply, and starts nothing:
    - { publish: ask, body: { run: answer }, key: one }
    - restart: true
    - { publish: ask, body: { run: answer }, key: one }
    - { publish: ask, body: { run: other }, key: one, refused: another body }
    - expect: { instances: 1, replies: [{ status: 201, body: { is: 42 } }, { status: 201 }] }

  a caller hears of a suspension, and gets the reply after resume:
    - { publish: ask, body: { run: answer, wait: true }, key: one }
    - resume: answer
    - expect: { replies: [{ status: 502, reason: thinking }, { status: 201 }] }

  a caller hears of an end without a reply:
    - { publish: ask, body: { run: answer, quit: true } }
    - { publish: ask, body: { run: nothing } }
    - expect: { replies: [{ reason: no idea }, { reason: NoSubscriber }] }

  a port's response answers the caller with no orchestration between:
    - { answer: partner, with: [{ body: { echo: "${message.body.run}" } }] }
    - { publish: ask, body: { run: pass } }
    - expect: { replies: [{ status: 200, body: { echo: pass } }], instances: [], messages: [] }

  any other response is published:
    - { answer: partner, with: [{ body: { run: start } }] }
    - { publish: go, body: { run: pass } }
    - expect: { instances: 2 }
