tests:
  each item has the batch's properties and its place:
    - { publish: strict, body: "n\n7\n8", key: once }
    - { publish: strict, body: "n\n7\n8", key: once }
    - expect:
        sent:
          out:
            - { type: Item, properties: { N: 7, First: 7, Port: strict, BatchIndex: 0, BatchSize: 2 } }
            - { type: Item, properties: { N: 8, First: 7, Port: strict, BatchIndex: 1, BatchSize: 2 } }
        messages: []

  a batch of none, one or two elements:
    - { publish: orders, body: <Orders/> }
    - { publish: orders, body: <Orders><Order><n>1</n></Order></Orders> }
    - { publish: orders, body: <Orders><Order><n>2</n></Order><Order><n>3</n></Order></Orders> }
    - expect: { sent: { out: [body: { n: 1 }, body: { n: 2 }, body: { n: 3 }] }, messages: [] }

  a line of text can be a document:
    - { publish: lines, body: "{\"n\": 1}\r\n{\"n\": 2}\r\n" }
    - expect: { sent: { out: [body: { n: 1 }, body: { n: 2 }] } }

  one bad item fails the batch:
    - { publish: strict, body: "n\n1\nx\n3", refused: "line 3, column 1: item 1" }
    - expect: { sent: { out: 0 }, messages: [] }

  a bad item of a recoverable batch is suspended alone, and can be mended:
    - { publish: lenient, body: "n\n1\nx\n3" }
    - resume: Item
    - expect: { sent: { out: 2 }, messages: [{ state: suspended, reason: InvalidMessage }] }
    - { resume: Item, body: { n: 2 } }
    - expect:
        sent: { out: [{}, {}, properties: { N: 2, BatchIndex: 1, BatchSize: 3 }] }
        messages: []

  or it is routed:
    - { publish: routed, body: "n\n1\nx" }
    - expect:
        sent:
          out: 1
          errors: [{ body: { n: x }, properties: { ErrorCode: InvalidMessage, BatchIndex: 1 } }]

  a split that misses the items refuses the batch:
    - publish: orders
      body: <Orders><List><Order><n>1</n></Order></List></Orders>
      refused: there is an element body.List.Order
    - { publish: orders, body: <Orders><order><n>1</n></order></Orders>, refused: selects no items }
    - { publish: orders, body: <Orders><Line n="1"/></Orders>, refused: selects no items }
    - { publish: nested, body: <Envelope><Orders/><Order/></Envelope>, refused: body.Order }
    - { publish: nested, body: <Envelope><Orders>1;2</Orders></Envelope>, refused: allow_empty }
    - { publish: large, body: { items: [n: 1] }, refused: InvalidMessage }
    - expect: { sent: { out: 0 }, messages: [] }

  a batch that is plainly empty publishes nothing:
    - { publish: strict, body: "n\n" }
    - { publish: orders, body: "<Orders count='0'> <!-- none --> </Orders>" }
    - { publish: nested, body: <Envelope><Id>7</Id><Orders count="0"/></Envelope> }
    - { publish: large, body: { page: 1, items: [] } }
    - expect: { sent: { out: 0 }, messages: [] }

  a port can allow any batch to have no items:
    - { publish: any, body: <Orders><Header>none today</Header></Orders> }
    - expect: { sent: { out: 0 }, messages: [] }

  an item gets the type with its root, and the map for that type:
    - { publish: mixed, body: <Orders><Order><n>1</n></Order><Return><n>2</n></Return></Orders> }
    - expect:
        sent: { out: [{ type: Order, properties: { N: 1 } }, { type: Order, properties: { N: -2, BatchIndex: 1 } }] }
