# Two types that recognise the same documents are reported once, not at every port that takes both.
application: indistinct-types
messages:
  Order: { format: json }
  Receipt: { format: json }
ports:
  first: { receive: api }
  second: { receive: api }
  orders: { receive: api, type: Order }
