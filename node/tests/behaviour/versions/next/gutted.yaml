application: versions
messages:
  Open: { format: json }
ports:
  in: { receive: api }
