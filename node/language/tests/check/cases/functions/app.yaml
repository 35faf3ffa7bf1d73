application: functions
tables:
  twice: { file: twice.csv, key: Code }
  keyless: { file: twice.csv, key: Cod }
  absent: { file: nowhere.csv, key: Code }
functions:
  size: { return: "1" }
  ping: { return: pong() }
  pong: { return: ping() }
  leak: { parameters: [a, a], return: a + b }
  clock: { return: now() }
  net: { parameters: [gross], return: "tables.twise[gross]" }
  user: { return: "nett(1) + net(1, 2)" }
