tests:
  a filter that fails suspends its own copy, and the others get theirs:
    - { publish: in, body: { amount: "25000", keep: true } }
    - resume: Payment
    - expect:
        sent: { archive: 1, review: 0, pay: 0 }
        messages:
          - { state: suspended, place: port filters/review, reason: 'cannot compare the string "25000"' }
          - { state: suspended, place: port filters/pay, reason: ExpressionError }
    - deploy: mended
    - resume: Payment
    - expect: { sent: { archive: 1, review: 1, pay: 0 }, messages: [] }

  a mended body goes to the port that matches it:
    - { publish: in, body: { amount: "25" } }
    - { resume: Payment, body: { amount: 25 } }
    - expect: { sent: { review: 0, pay: [body: { amount: 25 }] }, messages: [] }

  a message that then matches nothing is kept once:
    - { publish: in, body: { amount: "-1" } }
    - deploy: mended
    - resume: Payment
    - expect: { messages: [{ state: suspended, reason: NoSubscriber }] }

  a copy stays if its subscription has gone:
    - { publish: in, body: { amount: 1, either: x } }
    - deploy: mended
    - resume: Payment
    - expect: { messages: [{ place: port filters/either, reason: no longer subscribes }] }

  it holds back an ordered port:
    - { publish: in, body: { amount: "25000" } }
    - { publish: in, body: { amount: 30000 } }
    - expect: { sent: { review: 0 } }
    - deploy: mended
    - resume: Payment
    - expect: { sent: { review: [body: { amount: "25000" }, body: { amount: 30000 }] }, messages: [] }

  what is absent does not match:
    - { publish: in, body: { amount: null, keep: true } }
    - { publish: in, body: { amount: 1, guarded: x } }
    - { publish: in, body: a note }
    - { publish: in, body: "[1, 2]" }
    - expect: { sent: { archive: 3, pay: 1 }, messages: [] }

  an absent alternative does not hide a fault:
    - { publish: in, body: { amount: 1, either: x } }
    - expect: { sent: { pay: 1 }, messages: [place: port filters/either] }

  a test of equality can fail too:
    - { publish: in, body: <Row><keep/><N>five</N></Row> }
    - { publish: in, body: <Row><keep/><N>5</N><N>6</N></Row> }
    - { publish: in, body: <Row><keep/><N>6</N></Row> }
    - expect: { messages: [place: port filters/five, reason: selects 2 nodes] }

  a number in quotes is not ordered as text:
    - { publish: in, body: <Row><Quoted>100000</Quoted></Row> }
    - { publish: in, body: <Row><Quoted>30000</Quoted></Row> }
    - expect: { sent: { quoted: 1 }, messages: [reason: "one order as text, and another as numbers"] }

  a step that would start an instance:
    - { publish: in, body: { amount: 1, rate: "2" } }
    - expect: { instances: [], messages: [place: orchestration filters/rate] }
    - { resume: Payment, body: { amount: 1, rate: 2 } }
    - expect: { sent: { pay: 1 }, log: [rated], messages: [] }

  a later branch does not take what an earlier one cannot judge:
    - { publish: in, body: { start: a } }
    - { publish: in, body: { id: a, bid: "500" } }
    - expect: { log: [], messages: [{ state: suspended, place: orchestration filters/auction }] }
    - { resume: Bid, body: { id: a, bid: 500 } }
    - expect: { log: [high], messages: [] }

  an awaited send faults before anything leaves:
    - { publish: in, body: <Row><Relay>7</Relay></Row> }
    - expect:
        instances: [{ state: suspended, reason: the filter of port filters/review failed }]
        messages: []

  a type whose test fails does not leave the document to another:
    - { publish: in, body: { size: "500" }, refused: "Ambiguous" }
