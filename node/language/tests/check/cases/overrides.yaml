# --set tries=1.5
# --set rate=high
# --set strict=yes
# --set window=soon
# --set regions=no
# --set windw=1s
application: overrides
settings:
  tries: 3
  rate: 0.10
  strict: true
  window: 10s
  regions: [se]
  early: ${settings.late}
  late: 1
ports:
  out: { send: file, folder: out, retry: { count: "${settings.tries}" } }
