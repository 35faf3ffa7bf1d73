application: variables
settings: { limit: 3 }
orchestrations:
  main:
    variables: { a: "${b}", b: 1 }
    steps:
      - { receive: "*", as: order }
      - if: limit > 1
        then:
          - set: { onlyThen: 1 }
        else:
          - log: ${onlyThen}
      - while: b < 3
        steps:
          - log: ${onlyThen} ${nextRound} ${afterwards}
          - set: { nextRound: 1 }
      - set: { afterwards: 1, count: "${count + 1}" }
      - send: odrer
      - send: odrer
