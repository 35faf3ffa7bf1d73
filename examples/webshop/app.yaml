# A shop's signed webhook feeds an ERP, at the ERP's pace. Partners look up companies through a SOAP
# registry, and the product list is fetched each night, page by page.
application: webshop

settings:
  erp:
    url: http://127.0.0.1:8081
    login: http://127.0.0.1:8081/token
    rate: 5/s
  registry: http://127.0.0.1:8082/registry
  catalogue: http://127.0.0.1:8083/products
  catalogue_host: 127.0.0.1:8083

messages:
  OrderPaid: { format: json, when: body.event == 'order.paid' }
  OrderRefunded: { format: json, when: body.event == 'order.refunded' }
  Posting: { format: json }
  Query: { format: json }
  Company: { format: json }
  Problem: { format: json }
  Lookup: { format: xml, root: Lookup, namespace: "urn:registry" }
  LookupResponse: { format: xml, root: LookupResponse, namespace: "urn:registry" }
  Tick: { format: json }
  PageRequest: { format: json }
  Page: { format: json }

maps:
  sale:
    from: OrderPaid
    type: Posting
    body: { order: "${source.body.order}", amount: "${source.body.total}" }
  refund:
    from: OrderRefunded
    type: Posting
    body: { order: "${source.body.order}", amount: "${-source.body.total}" }

ports:
  hook:
    receive: http
    path: /hooks/shop
    type: [OrderPaid, OrderRefunded]
    verify: { hmac: sha256, header: X-Signature, prefix: "sha256=", secret: "${secret('HOOK')}" }
    id: message.body.id
    map: [sale, refund]
  erp:
    send: http
    filter: message.type == 'Posting'
    url: ${settings.erp.url}/postings
    auth:
      oauth2:
        token_url: ${settings.erp.login}
        client_id: webshop
        client_secret: ${secret('ERP')}
        scope: postings
    rate: ${settings.erp.rate}
    window: { from: "06:00", to: "22:00", days: MON-FRI, zone: Europe/Oslo }

  company: { receive: http, method: GET, path: "/companies/{number}", type: Query, two_way: true }
  registry:
    send: http
    url: ${settings.registry}
    soap:
      action: urn:registry:Lookup
      username_token: { username: webshop, password: "${secret('REGISTRY')}" }
    reply: LookupResponse

  nightly: { receive: schedule, cron: "0 3 * * *", type: Tick }
  catalogue:
    send: http
    method: GET
    url: ${message.body.url}
    hosts: ${settings.catalogue_host}
    auth: { bearer: "${secret('CATALOGUE')}" }
    reply: Page
  products: { send: file, folder: products }

orchestrations:
  look-up:
    steps:
      - { receive: Query, as: query }
      - { construct: Lookup, as: lookup, body: { Number: "${query.http.path.number}" } }
      - scope: none
        steps:
          - { request: lookup, port: registry, as: found }
          - { construct: Company, as: company, body: { name: "${found.body.Name}" } }
          - { reply: company, headers: { Cache-Control: max-age=3600 } }
        catch:
          - fault: SoapFault
            as: fault
            steps:
              - { construct: Problem, as: problem, body: { detail: "${fault.message}" } }
              - reply: problem
                status: "${fault.code in ['Client', 'Sender'] ? 404 : 502}"

  fetch-products:
    steps:
      - { receive: Tick, as: tick }
      - set: { next: "${settings.catalogue}" }
      - while: next != ''
        steps:
          - { construct: PageRequest, as: ask, body: { url: "${next}" } }
          - { request: ask, port: catalogue, as: page }
          - { send: page, port: products }
          - set: { next: "${has(page.http.links.next) ? page.http.links.next : ''}" }
