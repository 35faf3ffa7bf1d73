application: filters
settings: { limit: "10000", floor: 5, mode: none }
messages:
  Payment:
    format: json
    promote: { Amount: decimal(body.amount), Code: string(body.code), Raw: body.raw }
ports:
  in: { receive: api }
  ordered: { send: discard, filter: message.properties.Amount >= settings.limit }
  nested: { send: discard, filter: "has(message.body.a) && !(message.properties.Code < 3)" }
  unequal: { send: discard, filter: message.properties.Amount == '100' }
  quoted: { send: discard, filter: message.body.amount > settings.limit }
  constant: { send: discard, filter: "message.type == 'Payment' && settings.limit > settings.floor" }
  bare: { send: discard, filter: message.properties.Amount }
  # These are right.
  guarded: { send: discard, filter: "settings.mode == 'none' || message.properties.Amount > settings.mode" }
  converted: { send: discard, filter: message.properties.Amount > decimal(settings.limit) }
  unknown: { send: discard, filter: message.properties.Raw > settings.floor }
  dates: { send: discard, filter: message.properties.Raw > '2030-01-01' }
