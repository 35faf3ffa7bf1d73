tests:
  a map and a string that a loop has changed are read back whole:
    - { publish: loops, body: {} }
    - advance: 10s
    - restart: true
    - advance: 10s
    - restart: true
    - advance: 10s
    - restart: true
    - advance: 1s
    - expect: { log: ['2000 ["0","2","3","5"] 1499500', true true] }

  a long step draws its own ids, and sees the same time:
    - { publish: draws, body: { divisor: 50000 } }
    - expect: { log: [3 true 99999] }

  the fault of a long step can be caught:
    - { publish: draws, body: { divisor: 0 } }
    - expect: { log: [caught, 3 true 4999950000] }

  a rule may fire for each of very many items:
    - { publish: rules, body: {} }
    - expect: { log: ["true"] }
