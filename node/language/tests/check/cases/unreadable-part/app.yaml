# What the other file may define is not reported as missing.
ports:
  api: { receive: api, type: Order, colour: red }
