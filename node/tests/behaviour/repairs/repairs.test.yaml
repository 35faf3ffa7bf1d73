tests:
  a string becomes a number, and a mistyped one is typed again:
    - { publish: go, body: { run: double, n: four } }
    - { resume: double, set: { n: "4" } }
    - expect: { instances: [{ state: suspended }] }
    - { resume: double, set: { n: "100,50" } }
    - expect: { instances: [{ state: suspended }] }
    - { resume: double, set: { n: 100.50 } }
    - expect: { log: ["201.00"] }

  digits become a number where the step has failed on their being a string:
    - { publish: go, body: { run: double, n: "25000" } }
    - { resume: double, set: { n: 30000 } }
    - expect: { log: ["60000"] }

  an account stays a string, unless it is converted:
    - { publish: go, body: { run: show, v: "00123" } }
    - { resume: show, set: { v: 00124 } }
    - { resume: show, set: { v: 12345678 } }
    - { resume: show, set: { v: 12345678 } }
    - { resume: show, set: { v: int(12345678) } }
    - expect: { log: [string 00124, string 12345678, string 12345678, int 12345678] }

  a string can become any type, but only by its plain spelling:
    - { publish: go, body: { run: show, v: none } }
    - { resume: show, set: { v: "[urgent]" } }
    - { resume: show, set: { v: true } }
    - { resume: show, set: { v: word } }
    - { resume: show, set: { v: "[1, 2]" } }
    - { resume: show, set: { v: word } }
    - { resume: show, set: { v: null } }
    - { resume: show, set: { v: { a: 1 } } }
    - { resume: show, set: { v: duration(90s) } }
    - expect:
        log:
          - string [urgent]
          - bool true
          - string word
          - list [1,2]
          - string word
          - null null
          - map {"a":1}
          - duration 90s

  text from XML keeps its spelling:
    - { publish: go, body: <Bill><Total>1</Total><Phone>22</Phone></Bill> }
    - { resume: phone, set: { phone: "+4722334455" } }
    - expect: { log: ["+4722334455"] }

  a time stays a time, at any depth:
    - { publish: go, body: { run: times } }
    - { resume: times, set: { due: 2030-13-01 }, refused: is not a timestamp }
    - { resume: times, set: { dues: 2030-02-01 }, refused: did you mean "due" }
    - { resume: times, set: { due: "2030-02-01T00:00:00Z", terms: { grace: 2h, of: 1 } } }
    - expect: { log: ["2030-02-01T02:00:00Z int"] }

  a skipped construct is given its message, with the properties that it would have had:
    - { publish: go, body: { run: construct } }
    - { resume: construct, skip: true, set: { bill: <Other/> }, refused: Bill }
    - { resume: construct, skip: true, set: { bill: <Bill> }, refused: it is no Bill }
    - expect: { instances: [{ state: suspended, history: { skipped: null, repaired: null } }] }
    - { resume: construct, skip: true, set: { bill: <Bill><Total>7.50</Total></Bill>, desk: south } }
    - expect:
        sent: { out: [{ type: Bill, properties: { Total: 7.50, Run: construct, Desk: south } }] }

  so is one that was skipped without it:
    - { publish: go, body: { run: construct } }
    - { resume: construct, skip: true }
    - { resume: construct, set: { bill: { Total: 3 } } }
    - expect: { sent: { out: [{ type: Bill, properties: { Total: 3 } }] } }

  and one in an atomic scope, or in an orchestration that could not be called:
    - { publish: go, body: { run: atomic } }
    - { publish: go, body: { run: call } }
    - { resume: atomic, skip: true, set: { bill: { Total: 1 } } }
    - { resume: call, skip: true, set: { bill: { Total: 2 } } }
    - expect: { sent: { out: [properties: { Total: 1 }, properties: { Total: 2 }] } }

  a failed request is given its response:
    - { answer: bank, with: { status: 400 } }
    - { publish: go, body: { run: request } }
    - { resume: request, skip: true, set: { paid: { other: 1 } }, refused: Unrecognised }
    - { resume: request, skip: true, set: { paid: { paid: x, receipt: r1 } } }
    - expect: { log: [Paid r1 by bank], attempts: { bank: 1 } }

  a receive that has timed out is given its message, and initializes its correlation:
    - { publish: go, body: { run: receive } }
    - advance: 2h
    - { resume: receive, skip: true, set: { paid: { paid: receive } }, refused: Receipt }
    - { resume: receive, skip: true, set: { paid: { paid: receive, receipt: r2 } } }
    - { publish: go, body: { filed: r2 } }
    - expect: { log: [filed r2], instances: [{ state: completed }] }
