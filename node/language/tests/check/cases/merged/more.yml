application: merged
messages:
  Receipt: { format: json }
  Order: { format: xml }
---
ports:
  api: { receive: api, type: [Order, Receipt] }
---
application: other
---
- a list
