application: parts
messages:
  Order: { format: "json }
