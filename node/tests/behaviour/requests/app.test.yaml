tests:
  a request's parts are read, and its credentials are not:
    - publish: one
      path: /orders/a%2Fb%0D%0Ac?page=2&tag=x&tag=y+z&access_token=t
      headers: { X-Name: Ann, Authorization: Bearer t, Cookie: a=b, X-Auth-Token: t, X-Page-Token: p }
    - advance: 1s
    - expect:
        replies:
          - headers: { x-id: "a/b  c", x-none: null }
            body:
              id: "a/b\r\nc"
              method: GET
              name: Ann
              query: { page: "2", tag: [x, y z], access_token: null }
              headers: { x-page-token: p, authorization: null, cookie: null, x-auth-token: null }

  a key is for one request:
    - { publish: one, path: /orders/1, key: k }
    - { publish: one, path: /orders/2, key: k, refused: key }

  another method or path is refused:
    - { publish: one, method: POST, path: /orders/1, refused: WrongMethod }
    - { publish: one, path: /orders/1/lines, refused: NotFound }
    - { publish: one, path: /orders/%FF, refused: not UTF-8 }

  an id may be made of headers and the body:
    - { publish: keyed, headers: { X-Shop: a }, body: { id: 1 } }
    - { publish: keyed, headers: { X-Shop: a }, body: { id: 1 } }
    - { publish: keyed, headers: { X-Shop: b }, body: { id: 1 } }
    - { publish: keyed, body: { id: 1 }, refused: "no value for the port's `id`" }
    - expect: { sent: { kept: 2 } }

  each map in a list takes its own type:
    - { publish: any, body: { old: 1 } }
    - { publish: any, body: { middle: 10 } }
    - { publish: any, body: { new: 20 } }
    - expect: { sent: { upgraded: [body: { new: 3 }, body: { new: 11 }, body: { new: 20 }] } }

  a response has its status and headers:
    - { answer: partner, with: { status: 201, headers: { X-Left: 7 }, body: {} } }
    - { publish: soap, body: <Ping/> }
    - expect: { log: [untraced, 201 7] }

  a response may be a whole envelope:
    - answer: partner
      with:
        body: >
          <e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/">
          <e:Header><Left>8</Left></e:Header><e:Body><Ping/></e:Body></e:Envelope>
    - { publish: soap, body: <Ping/> }
    - expect: { log: [untraced, 200 8] }

  a fault has its code, message and detail:
    - { answer: partner, with: { fault: { code: Client, message: "a < b", detail: { Field: Name } } } }
    - publish: soap
      body: >
        <e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/">
        <e:Header><Trace e:mustUnderstand="0">t1</Trace></e:Header><e:Body><Ping/></e:Body></e:Envelope>
    - expect: { attempts: { partner: 1 } }
    - expect: { log: ['{"@e:mustUnderstand":"0","#text":"t1"}', "Client: a < b (Name)"] }

  a header that must be understood, and is not, is refused:
    - publish: soap
      body: >
        <e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/">
        <e:Header><Pay e:mustUnderstand="1"/></e:Header><e:Body><Ping/></e:Body></e:Envelope>
      refused: MustUnderstand

  each item of a batch promotes from the request:
    - { publish: batch, path: /lines/oslo, body: { lines: [line: 1, line: 2] } }
    - expect: { sent: { lines: [properties: { Shop: oslo }, properties: { Shop: oslo }] } }
