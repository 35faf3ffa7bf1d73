# The last two ports are right.
application: http-ports
messages:
  Order: { format: json, promote: { Id: body.id } }
settings: { base: "https://erp.example" }
ports:
  no-url: { send: http }
  no-scheme: { send: http, url: erp.example/orders }
  other-scheme: { send: http, url: "ftp://erp.example/orders" }
  method: { send: http, url: "${settings.base}", method: SEND }
  header: { send: http, url: "${settings.base}", headers: { "X Order": a, content-length: "4" } }
  any-host: { send: http, url: "${message.body.callback}" }
  host-suffix: { send: http, url: "${settings.base}${message.body.path}" }
  secret: { send: file, folder: out, name: "${secret('KEY')}.json" }
  status: { send: http, url: "${settings.base}", retry: { statuses: [42] } }
  listed-host: { send: http, url: "${message.body.callback}", hosts: [erp.example] }
  in-path:
    send: http
    url: ${settings.base}/orders/${message.body.id}
    headers: { Authorization: "Bearer ${secret('TOKEN')}" }
