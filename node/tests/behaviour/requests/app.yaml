application: requests
messages:
  Query: { format: json, promote: { Id: message.http.path.id } }
  Echo: { format: json }
  Line: { format: json, when: has(body.line), promote: { Shop: message.http.path.shop } }
  Ping: { format: xml, root: Ping }
  Old: { format: json, when: has(body.old) }
  Middle: { format: json, when: has(body.middle) }
  New: { format: json, when: has(body.new) }
maps:
  up: { from: Old, type: Middle, body: { middle: "${source.body.old + 1}" } }
  up-again: { from: Middle, type: New, body: { new: "${source.body.middle + 1}" } }
ports:
  one: { receive: http, method: GET, path: "/orders/{id}", type: Query, two_way: true }
  keyed: { receive: http, type: Echo, id: "${message.http.headers['x-shop']}/${body.id}" }
  soap: { receive: http, type: Ping, soap: { understands: Trace } }
  batch: { receive: http, path: "/lines/{shop}", type: Echo, split: body.lines, item_type: Line }
  lines: { send: discard, filter: message.type == 'Line' }
  any: { receive: api, type: [Old, Middle, New] }
  upgraded: { send: discard, filter: message.properties.Port == 'any', map: [up, up-again] }
  kept: { send: discard, filter: message.properties.Port == 'keyed' }
  partner: { send: http, url: https://partner.example, soap: true, reply: Ping }
orchestrations:
  echo:
    steps:
      - { receive: Query, as: query }
      - set: { headers: "${query.http.headers}" }
      - delay: 1s
      - construct: Echo
        as: echo
        body:
          id: ${query.properties.Id}
          method: ${query.http.method}
          query: ${query.http.query}
          headers: ${headers}
          name: "${'X-NAME' in headers ? headers['X-Name'] : ''}"
      - { reply: echo, headers: { X-Id: "${query.http.path.id}", X-None: null } }
  ping:
    steps:
      - { receive: Ping, port: soap, as: ping }
      - log: "${has(ping.soap.headers.Trace) ? ping.soap.headers.Trace : 'untraced'}"
      - scope: none
        steps:
          - { request: ping, port: partner, as: pong }
          - log: "${pong.http.status} ${has(pong.soap.headers.Left) ? pong.soap.headers.Left : pong.http.headers['x-left']}"
        catch:
          - { fault: SoapFault, as: it, steps: [log: "${it.code}: ${it.message} (${it.detail.Field})"] }
