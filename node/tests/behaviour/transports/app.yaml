application: jobs
messages:
  Job: { format: json }
ports:
  in: { receive: api }
  out: { send: worker, filter: "true" }
