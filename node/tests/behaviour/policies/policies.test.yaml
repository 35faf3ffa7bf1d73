tests:
  rules fire by priority, then in order, and chain:
    - { publish: in, body: { total: 1000, lines: [{ count: 10 }, { count: 1 }, { count: 20 }] } }
    - expect:
        instances:
          - history: { rules: ["policies.pricing version 1 fired large, review, small, bulk ×2"] }
            variables:
              priced:
                order: { review: true, lines: [{ bulk: true }, { bulk: null }, { bulk: true }] }

  halt stops the rest:
    - { publish: in, body: { total: 1000, lines: [], blocked: true } }
    - expect: { instances: [{ variables: { priced: { order: { label: blocked, discount: null } } } }] }

  an error in a rule is a RuleError that names it:
    - { publish: in, body: { total: lots, lines: [] } }
    - expect: { instances: [{ state: suspended, reason: RuleError }] }

  an element that a rule has changed still reads as XML:
    - { publish: in, body: "<Memo><Id>1</Id></Memo>" }
    - { publish: in, body: "<Memo><Line/></Memo>" }
    - advance: 1s
    - expect: { log: [0 false 0, 1 true 0] }
