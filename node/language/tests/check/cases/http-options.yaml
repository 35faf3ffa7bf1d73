application: options
messages:
  Note: { format: json }
ports:
  a: { receive: http, path: "/orders/{id}" }
  b: { receive: http, path: "/orders/{number}/" }
  c: { receive: http, path: /orders/:id, id: "'same'" }
  d: { receive: http, verify: { hmac: sha256 } }
  e: { receive: http, verify: { api_key: k, encoding: hex }, soap: true, type: Note, method: GET }
  f: { receive: api, window: { from: "22:00" } }
  g: { send: http, url: "https://g.example", rate: 5, window: { from: "25:00", days: MON-FRY, zone: Oslo } }
  h: { send: http, url: "https://h.example", auth: { bearer: t, basic: { username: u } } }
  i: { send: http, url: "https://i.example", tls: { ca: certs/none.pem, key: certs/own.key } }
  j: { send: http, url: "https://j.example", proxy: "http://u:p@proxy.example", method: GET, form: true }
