tests:
  suspensions of one cause make one alert, and later ones wait for the interval:
    - { publish: in, body: { job: 1 } }
    - advance: 10s
    - { publish: in, body: { job: 2 } }
    - advance: 1m
    - { publish: in, body: { job: 3 } }
    - restart: true
    - advance: 1d
    - expect:
        sent:
          pager:
            - { at: 30s, body: { kind: suspended, count: 2, application: alerts, place: orchestration alerts/job } }
            - { at: 15m30s, body: { kind: suspended, count: 3 } }
          all: []

  the end of a trouble is told once:
    - { publish: in, body: { job: 1 } }
    - advance: 1m
    - resume: job
    - advance: 1d
    - expect: { sent: { pager: [{ body: { kind: suspended } }, { at: 1m30s, body: { kind: recovered, count: 0 } }] } }

  what is mended at once alerts nobody:
    - { publish: in, body: { job: 1 } }
    - advance: 10s
    - resume: job
    - advance: 1d
    - expect: { sent: { pager: [] } }

  a port that fails is told of before its retries run out:
    - { answer: ledger, with: [{ status: 503 }, { status: 503 }, { status: 503 }, { status: 200 }] }
    - { publish: in, body: { note: 1 } }
    - advance: 1d
    - expect:
        sent:
          pager: [{ body: { kind: failing, place: port alerts/ledger } }, { body: { kind: recovered } }]

  an ordered port that is blocked says so:
    - { deploy: ., set: { ordered: true } }
    - { answer: ledger, with: { status: 400 } }
    - { publish: in, body: { note: 1 } }
    - { publish: in, body: { note: 2 } }
    - advance: 1d
    - expect: { sent: { pager: [{ body: { kind: blocked, place: port alerts/ledger } }] } }

  an alert that fails causes no other:
    - { answer: pager, with: { status: 500 } }
    - { publish: in, body: { job: 1 } }
    - advance: 7d
    - expect:
        attempts: { pager: 1 }
        messages: [{ type: FermataAlert, state: suspended }]
