application: merged
messages:
  Order: { format: json }
ports:
