tests:
  a table is routed by content, and its bad row is reported:
    - { publish: inbox, file: samples/payments.csv }
    - expect:
        sent:
          sepa: [body: { reference: P-1, amount: "100.00" }]
          foreign: [body: { creditor: "Smith, Jones & Co" }]
          review: [body: { reference: P-3 }]
          rejected: [{ body: { reference: P-4 }, properties: { ErrorCode: InvalidMessage } }]
          reports:
            - body: [Outcome: accepted, Outcome: accepted, Outcome: accepted, { Item: 4, Amount: "-5.00" }]
        instances: [state: completed]
        messages: []

  so is an ISO 20022 batch:
    - { publish: inbox, file: samples/pain.001.xml }
    - expect:
        sent:
          sepa: [body: { reference: P-5, account: DE89370400440532013000 }]
          foreign: [body: { reference: P-6, currency: NOK }]
          reports: [body: 2]

  a table that lacks a column is refused whole:
    - { publish: inbox, body: "Reference,Creditor,Amount,Currency\nP-1,A,1,EUR", refused: Account }
