tests:
  a stored int keeps its remainder, and a stored timestamp its day:
    - { publish: orders, body: { count: 7, due: "2030-03-01+01:00" } }
    - restart: true
    - advance: 1s
    - expect: { log: ["[3.5,3] 3.5", 2030-03-01 00:00 1] }

  the end of 9999 is stored, and never comes:
    - { publish: orders, body: { count: 8, due: "9999-12-31T23:59:59.999-12:00" } }
    - restart: true
    - advance: 3650d
    - expect:
        log: ["[4,4] 4", 9999-12-31 23:59 31]
        instances: [state: waiting]

  a stored field stays ambiguous:
    - { publish: amounts, body: "Id;Sum\n1;12.000" }
    - restart: true
    - advance: 1s
    - expect: { instances: [{ state: suspended, reason: '"12.000" is ambiguous' }] }

  a stored field keeps the decimal mark of its type:
    - { publish: pointed, body: "Id;Sum\n1;(12,000)" }
    - restart: true
    - advance: 1s
    - expect: { log: [-12000 -12000] }

  a schedule leaves its type's columns empty:
    - advance: 200d
    - expect: { sent: { ticks: [body: [{ Note: "", Duo: "", due: "2030-07-01T00:00:00Z" }]] } }

  formulas that a stylesheet writes are escaped:
    - { publish: tables, body: "<Table><Row>=1+1</Row><Row>-5</Row></Table>" }
    - expect:
        sent:
          sheets: [body: [{ Name: "'=1+1", "'=Note": "'=1+1" }, { Name: "-5", "'=Note": "-5" }]]
