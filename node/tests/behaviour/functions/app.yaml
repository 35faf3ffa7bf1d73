application: functions
settings: { vat: 0.25 }
tables:
  units: { file: units.csv, key: Code }
  prices: { file: prices.csv, key: [Customer, Sku], decimal: "," }
functions:
  decode: { parameters: [x], return: string(base64.decode(x)) }
  gross: { parameters: [net], return: net + tax(net) }
  tax: { parameters: [net], return: "round(net * settings.vat, 2)" }
  unit: { parameters: [code], return: "code == null ? 'none' : tables.units[?code].Name.orValue('other')" }
messages:
  Line: { format: xml, root: Line, promote: { Gross: gross(body.Net) } }
  Ask: { format: json }
  Text: { format: text }
maps:
  by-xslt: { type: Text, xslt: gross.xsl }
  by-body: { type: Text, body: "${gross(source.body.Net)} ${unit(source.body.Unit)}" }
ports:
  lines: { receive: api, type: Line }
  asks: { receive: api, type: Ask }
  xslt: { send: discard, filter: message.type == 'Line', map: by-xslt }
  body: { send: discard, filter: message.properties.Gross > gross(1), map: by-body }
orchestrations:
  price:
    steps:
      - { receive: Ask, as: ask }
      - log: ${gross(tables.prices[ask.body.customer][ask.body.sku].Price)}
