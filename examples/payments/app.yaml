# Splits a batch of payments, from a spreadsheet or in ISO 20022, and checks each one. Good ones are
# routed by amount and currency, and a bad one fails alone. Each batch gets a report.
application: payments

settings:
  review_from: 10000

namespaces:
  pain: urn:iso:std:iso:20022:tech:xsd:pain.001.001.03

messages:
  Table:
    format: csv
    columns: [Reference, Creditor, Account, Amount, Currency]
  CreditTransfers:
    format: xml
    root: Document
    namespace: pain
  Payment:
    format: json
    schema: payment.schema.json
    promote:
      Amount: decimal(body.amount)
      Currency: body.currency
  Report:
    format: csv
    columns: [Item, Reference, Amount, Currency, Outcome]
    encoding: utf-8-bom # or Excel would not take it for UTF-8

ports:
  inbox:
    receive: file
    folder: inbox
    type: [Table, CreditTransfers]
    # XPath's string() is empty for what is missing, which then fails that payment alone.
    split: >
      type(body) == list
      ? body.map(row, {
          'reference': row.Reference,
          'creditor': row.Creditor,
          'account': row.Account,
          'amount': row.Amount,
          'currency': row.Currency})
      : body.CstmrCdtTrfInitn.PmtInf.CdtTrfTxInf.map(it, {
          'reference': xpath(it, 'string(pain:PmtId/pain:EndToEndId)'),
          'creditor': xpath(it, 'string(pain:Cdtr/pain:Nm)'),
          'account': xpath(it, 'normalize-space(pain:CdtrAcct/pain:Id)'),
          'amount': xpath(it, 'string(pain:Amt/pain:InstdAmt)'),
          'currency': xpath(it, 'string(pain:Amt/pain:InstdAmt/@Ccy)')})
    item_type: Payment
    recoverable: true
    on_failure: route
  review:
    send: file
    folder: outbox/review
    filter: message.properties.Amount >= settings.review_from
  sepa:
    send: file
    folder: outbox/sepa
    filter: message.properties.Amount < settings.review_from && message.properties.Currency == 'EUR'
  foreign:
    send: file
    folder: outbox/foreign
    filter: message.properties.Amount < settings.review_from && message.properties.Currency != 'EUR'
  rejected:
    send: file
    folder: outbox/rejected
    filter: message.type == 'FailedMessage'
  reports:
    send: file
    folder: outbox/reports
    name: ${message.properties.BatchId}.csv

orchestrations:
  report:
    correlations:
      batch: [BatchId]
    variables:
      lines: []
    steps:
      - receive: [Payment, FailedMessage]
        filter: has(message.properties.BatchId)
        as: item
        initialize: batch
      - while: size(lines) < item.properties.BatchSize
        steps:
          - set:
              line:
                Item: ${item.properties.BatchIndex + 1}
                Reference: ${item.body.reference}
                Amount: ${item.body.amount}
                Currency: ${item.body.currency}
                Outcome: "${item.type == 'Payment' ? 'accepted' : item.properties.ErrorDescription}"
              lines: ${lines + [line]}
          - if: size(lines) < item.properties.BatchSize
            then:
              - receive: [Payment, FailedMessage]
                as: item
                follow: batch
      - construct: Report
        as: report
        body: ${lines}
        properties:
          BatchId: ${item.properties.BatchId}
      - send: report
        port: reports
