tests:
  an orchestration that calls itself is suspended:
    - { publish: go, body: { run: call } }
    - restart: true
    - { publish: go, body: { run: bystander } }
    - expect: { instances: [{ reason: --max-nesting }, { state: completed }] }
    - terminate: calls-itself

  one that starts itself is stopped:
    - { publish: go, body: { run: start } }
    - { publish: go, body: { run: bystander } }
    - expect: { log: [fine], instances: 1003 }

  one that subscribes to what it sends is stopped:
    - { publish: go, body: { run: echo } }
    - { publish: go, body: { run: bystander } }
    - expect: { log: [fine], messages: [{ state: suspended, reason: --max-chain }] }

  rules that retrigger each other are a RuleError:
    - { publish: go, body: { run: rules } }
    - expect: { instances: [{ state: suspended, reason: RuleError }] }

  a delay until the year 9999 only waits:
    - { publish: go, body: { run: sleep } }
    - advance: 36500d
    - { publish: go, body: { run: bystander } }
    - expect: { instances: [{ state: waiting }, { state: completed }] }
