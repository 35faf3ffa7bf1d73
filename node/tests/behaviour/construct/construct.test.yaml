tests:
  a map has several outputs:
    - { publish: go, body: { run: outputs } }
    - expect: { log: ["1, 2 items, 2, done"] }

  a batch is split and assembled:
    - { publish: go, body: { run: batch, items: [Id: 1, Id: 2] } }
    - advance: 1s
    - { publish: go, body: { run: rows, items: [{ a: 1, b: x }, { a: 2, b: y }] } }
    - expect:
        log: ['["1","2"]']
        sent:
          out:
            - body: { Item: [Id: 2, Id: 1] }
            - text: "a,b\r\n1,x\r\n2,y\r\n"

  a worker does a map:
    - { answer: mapper, with: [{ refuse: out of order }, { body: { total: 3 } }] }
    - { publish: go, body: { run: worker } }
    - expect: { instances: [reason: out of order] }
    - resume: worker
    - expect:
        sent:
          mapper: [{ body: { run: worker }, properties: { Map: by-worker, currency: EUR, kind: rush } }, properties: { Map: also-by-worker }]
          out: [body: { total: 3, seen: true }]
        instances: [state: completed]

  the files among a message's parts are a mail's attachments:
    - { publish: go, body: { run: parts } }
    - advance: 1s
    - expect:
        log: [1 ff application/pdf]
        sent: { mail: [{ text: Your order, attachments: [item.xml, scan] }] }

  a form's upload is read:
    - publish: parts
      body: "--b\r\nContent-Disposition: form-data; name=\"who\"\r\n\r\nAda\r\n\
        --b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.txt\"\r\n\r\nA\r\n\
        --b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"b.txt\"\r\n\r\nB\r\n--b--\r\n"
    - { publish: parts, body: "--b\r\nContent-Disposition: form-data; name=\"who\"\r\n\r\nAd", refused: not a multipart }
    - expect: { log: ['Ada ["a.txt","b.txt"]'] }

  a flat file is split and assembled:
    - { publish: flat, body: "P001\r\nP002\r\n" }
    - expect: { sent: { out: [text: "P002\r\nP001\r\n"] } }
