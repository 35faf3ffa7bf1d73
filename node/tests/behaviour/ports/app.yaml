application: ports
messages:
  Note: { format: json, promote: { To: body.to } }
  Short: { format: json }
maps:
  shorten: { type: Short, body: { n: "${source.body.n}" } }
ports:
  in: { receive: api, type: Note }
  routed-in: { receive: api, type: Note, on_failure: route }
  plain: { send: http, url: "http://127.0.0.1:9/${message.body.n}", filter: message.properties.To == 'plain' }
  backed:
    send: http
    url: http://127.0.0.1:9/
    retry: { count: 1, interval: 5s }
    backup: { send: file, folder: out }
    filter: message.properties.To == 'backed'
  ordered:
    send: http
    url: http://127.0.0.1:9/
    ordered: { by: message.body.key }
    retry: { count: 1 }
    filter: message.properties.To == 'ordered'
  once: { send: http, url: "http://127.0.0.1:9/", delivery: at_most_once, filter: message.properties.To == 'once' }
  mapped:
    send: http
    url: http://127.0.0.1:9/
    map: shorten
    on_failure: route
    filter: message.properties.To == 'mapped'
  errors:
    send: http
    url: http://127.0.0.1:9/
    on_failure: route
    filter: message.properties.ErrorType == 'FailedMessage'
  left: { send: http, url: "http://127.0.0.1:9/", filter: message.type == 'Short' }
  right: { send: http, url: "http://127.0.0.1:9/", filter: message.type == 'Short' }

orchestrations:
  both:
    steps:
      - { receive: Note, filter: message.properties.To == 'both' }
      - { construct: Short, as: short, body: {} }
      - { send: short, await: delivery }

  pay:
    steps:
      - { receive: Note, filter: message.properties.To == 'pay', as: note }
      - scope: none
        steps: [{ send: note, port: once, await: delivery }]
        catch: [{ fault: DeliveryInDoubt, steps: [{ terminate: ask the bank }] }]
