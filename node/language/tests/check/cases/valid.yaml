# Every key and step, and much that a careless check would refuse.
application: shop

settings:
  base: data
  out: ${settings.base}/out
  tries: 3
  rate: 0.10
  strict: true
  regions: [no, se]
  hold: 30m

namespaces:
  o: urn:orders

messages:
  Order:
    format: xml
    root: Order
    namespace: o
    when: has(body.ID) || !settings.strict
    promote:
      Id: ${body.ID}
      Local: body.Line.exists(line, line.Region in settings.regions)
  Receipt: { format: json, promote: { Id: body.id } }

ports:
  api: { receive: api }
  drop: { receive: file, folder: ./data/tmp/../in/, type: [Order] }
  plain: &plain { send: file, folder: 2024 }
  archive:
    <<: *plain
    folder: ${settings.out}
    name: ${message.properties.FileName}-${message.properties['Stage']}
    exists: fail
    filter: message.type in ['Order', 'Receipt'] && message.properties.Port == 'drop'
    retry: { count: "${settings.tries}", interval: PT2S }
    timeout: 5s
    concurrency: 2

orchestrations:
  fulfil:
    correlations:
      order: { by: Id, hold: "${settings.hold}", unclaimed: discard }
    variables:
      done: false
      rounds: "${done ? 1 : 0}"
    steps:
      - { receive: Order, port: drop, as: order, initialize: order }
      - while: "!done"
        steps:
          - listen:
              - receive: Receipt
                follow: [order]
                as: receipt
                steps:
                  - set: { receipt: "${receipt.body}", done: "${receipt.paid}" }
              - name: give up
                delay: 2030-01-31T12:00:00Z
                steps:
                  - set: { done: true }
          - if: rounds > 0 && previous == order.id
            else:
              - set: { previous: "${order.id}" }
      - decide:
          - when: done
            steps:
              - { construct: Receipt, as: result, body: { id: "${receipt.id}" } }
        else:
          - construct: Order
            as: result
            from: order
            edit: { "Line[0].@id": 042 }
            properties: { Stage: late }
      - send: result
        port: "${done ? 'archive' : 'plain'}"
      - log: ${instance.id} sent ${result.properties.Stage}
