tests:
  a call uses the other application's types and ports, and outlasts a restart:
    - deploy: bank
    - { publish: shop/go, body: { run: call, amount: 5 } }
    - restart: true
    - advance: 1s
    - expect: { log: [Receipt 5], sent: { bank/ledger: 1 }, instances: [state: completed, state: completed] }

  a fault that the caller catches reaches it after compensation:
    - deploy: bank
    - { publish: shop/go, body: { run: guard, amount: 500 } }
    - advance: 1s
    - expect: { log: [released, Declined 100], instances: [state: completed, state: terminated] }

  any other fault suspends the callee, which can be mended:
    - deploy: bank
    - { publish: shop/go, body: { run: call, amount: 500 } }
    - advance: 1s
    - expect: { instances: [state: waiting, state: suspended] }
    - { resume: charge, skip: true }
    - expect: { log: [Receipt 500] }

  a callee that is terminated fails the call:
    - deploy: bank
    - { publish: shop/go, body: { run: guard, amount: 5 } }
    - terminate: charge
    - expect: { log: [CallFailed -] }

  a caller that stops waiting ends its callee:
    - deploy: bank
    - { publish: shop/go, body: { run: guard, amount: 5, takes: 1h } }
    - { publish: shop/go, body: { run: call, amount: 5, takes: 1h } }
    - advance: 1m
    - terminate: call
    - expect: { log: [Timeout -], instances: { charge: [reason: no longer waits, reason: no longer waits] } }

  a start does not wait:
    - deploy: bank
    - { publish: shop/go, body: { run: start, amount: 5 } }
    - expect: { instances: [state: completed, { orchestration: charge, state: waiting }] }

  a call waits for an application that is missing, and says what does not fit:
    - { publish: go, body: { run: call, amount: 5 } }
    - expect: { instances: [reason: bank.charge is not deployed] }
    - deploy: bank
    - resume: call
    - { publish: shop/go, body: { run: misfit } }
    - advance: 1s
    - expect: { log: [Receipt 5], instances: { misfit: [reason: "has the parameters [order], and `with` gives [ordre]"] } }

  a suspended callee ends with its caller:
    - deploy: bank
    - { publish: shop/go, body: { run: call, amount: 500 } }
    - advance: 1s
    - terminate: call
    - expect: { instances: [state: terminated, { state: terminated, reason: no longer waits }] }

  a callee that is terminated before it has compensated fails the call:
    - deploy: bank
    - { publish: shop/go, body: { run: guard, amount: 500, sticks: true } }
    - advance: 1s
    - terminate: charge
    - expect: { log: [CallFailed -] }
