# A test starts on a Tuesday, at 01:00 in Oslo.
tests:
  postings wait for the ERP's hours, and then keep its pace:
    - { publish: hook, body: { id: e1, event: order.paid, order: A, total: 100 } }
    - { publish: hook, body: { id: e2, event: order.refunded, order: A, total: 40 } }
    - expect: { attempts: { erp: 0 } }
    - advance: 5h1s
    - expect:
        sent:
          erp:
            - { at: 5h, body: { order: A, amount: 100 } }
            - { at: 5h200ms, body: { order: A, amount: -40 } }

  a webhook that is sent again counts once:
    - { publish: hook, body: { id: e1, event: order.paid, order: A, total: 100 } }
    - { publish: hook, body: { id: e1, event: order.paid, order: A, total: 100 } }
    - expect: { messages: 1 }

  a wrong signature is refused:
    - publish: hook
      body: { id: e1, event: order.paid, order: A, total: 100 }
      headers: { X-Signature: sha256=00 }
      verify: true
      refused: the signature is wrong

  a company is looked up in the registry:
    - { answer: registry, with: { body: { Name: "Company ${message.body.Number}" } } }
    - { publish: company, path: /companies/912 }
    - expect:
        replies: [{ status: 200, headers: { Cache-Control: max-age=3600 }, body: { name: Company 912 } }]

  the registry's fault is a 404, and is not retried:
    - { answer: registry, with: { fault: { code: Client, message: No such company } } }
    - { publish: company, path: /companies/0 }
    - expect:
        attempts: { registry: 1 }
        replies: [{ status: 404, body: { detail: No such company } }]

  every page is fetched, by its Link header:
    - { deploy: ., env: prod }
    - answer: catalogue
      with:
        - { body: [{ sku: 1 }], headers: { Link: '</products?page=2>; rel="next"' } }
        - { body: [{ sku: 2 }], headers: { Link: '</products>; rel="first"' } }
    - advance: 3h
    - expect:
        sent:
          catalogue: [to: "https://catalogue.example/products", to: "https://catalogue.example/products?page=2"]
          products: [body: [sku: 1], body: [sku: 2]]
        instances: [state: completed]
