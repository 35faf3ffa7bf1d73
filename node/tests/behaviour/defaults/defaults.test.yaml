tests:
  a request goes to the port that subscribes, and a reply to the one message received:
    - { answer: oracle, with: { body: { answer: 42 } } }
    - { publish: in, body: { ask: 1 } }
    - expect: { replies: [{ body: { answer: 42 } }] }

  an item that promotes nothing has the property of its batch:
    - { publish: batches, body: { id: 5, items: [{ n: 1 }, { n: 2, id: 6 }] } }
    - expect: { sent: { items: [{ properties: { Id: 5 } }, { properties: { Id: 6 } }] } }

  each attempt has the time of its message, however far it backs off:
    - { answer: items, with: { fail: full } }
    - { publish: batches, body: { items: [{ n: 1 }] } }
    - advance: 12h
    - expect:
        attempts:
          items:
            - { at: 0s, body: { answer: 2030-01-01T00:00:00Z, id: 36 } }
            - { at: 1h }
            - { at: 11h, to: 2030-36.json, body: { answer: 2030-01-01T00:00:00Z } }
