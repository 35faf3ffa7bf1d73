application: ports
settings: { root: /var/data }
messages:
  Order: { format: jsno }
ports:
  a: { receive: fiel, folder: in }
  b: { receive: file, folder: "${settings.root}/in", pattern: "[a", settle: -1s }
  c: { receive: file, folder: in/../.., pattern: in/*.xml, settle: 5 }
  d: { send: file, folder: 'C:\out', exists: append, timeout: 0s, concurrency: 0 }
  e: { send: file, folder: "", from: other, retry: { count: 1.5, backoff: 0.5 } }
