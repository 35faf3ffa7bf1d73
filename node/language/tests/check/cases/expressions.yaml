# An error points inside the scalar, however it is quoted or folded.
application: expressions
orchestrations:
  main:
    steps:
      - { receive: "*", as: m }
      - log: é ${m.id +} é
      - log: "a \"quoted\" ${sise(m.body)}"
      - log: 'it''s ${''a'' + missing}'
      - if: >
          m.body.a == 1 &&
          m.body.b == absent
        then: []
      - log: ${m.id
      - delay: 5
      - delay: tomorrow
