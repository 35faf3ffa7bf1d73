tests:
  each year gets its own batch:
    - { publish: inbox, file: samples/2025-11-quillwort.xml }
    - { publish: inbox, file: samples/2025-12-blaamaake.xml }
    - advance: 1s
    - { publish: inbox, file: samples/2026-01-quillwort.xml }
    - expect:
        sent: { stamped: 3, batches: 0 }
        instances: [{ state: waiting }, { state: waiting }]
    - restart: true
    - advance: 11s
    - expect:
        sent:
          batches:
            - at: 11s
              body:
                year: "2025"
                invoices:
                  - { reference: Invoice_2025_QP-2025-0417, currency: EUR, payable: 1898.49, lines: 2 }
                  - { reference: Invoice_2025_70412, currency: NOK, payable: 55500.00, lines: 1 }
            - at: 12s
              body:
                year: "2026"
                invoices: [{ reference: Invoice_2026_QP-2026-0009 }]
        messages: 0

  an invoice that arrives while its batch is closing starts the next:
    - { publish: inbox, file: samples/2025-11-quillwort.xml }
    - advance: 10500ms
    - { publish: inbox, file: samples/2025-12-gruenspecht.xml }
    - expect:
        instances: 1
        messages: [{ type: Invoice, state: held }]
    - advance: 1m
    - expect:
        sent:
          batches:
            - { at: 11s, body: { invoices: [{ reference: Invoice_2025_QP-2025-0417 }] } }
            - { at: 22s, body: { invoices: [{ reference: Invoice_2025_RE-25-1093 }] } }
        instances: [{ state: completed }, { state: completed }]
        messages: 0

  a document that is not an invoice is refused:
    - { publish: inbox, body: <CreditNote/>, refused: "the root is CreditNote, not Invoice" }
    - expect: { instances: 0 }
