application: my orders
namespaces:
  "a:b": urn:a
messages:
  Acme.Order: { format: json, root: Order }
  Invoice: { format: xml, root: "inv:Invoice" }
ports:
  ../api: { receive: api }
orchestrations:
  main/1:
    variables: { settings: 1, in: 2 }
    steps:
      - { receive: Invoice, as: my-invoice }
      - set: { instance: 1 }
