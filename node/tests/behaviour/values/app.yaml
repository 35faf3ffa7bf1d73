application: values
messages:
  Order: { format: json, promote: { Count: body.count, Due: timestamp(body.due) } }
  Amounts: { format: csv }
  Pointed: { format: csv, decimal: "." }
  Tick: { format: csv, columns: [Note, Duo] }
  Table: { format: xml, root: Table }
  Sheet: { format: csv }
maps:
  sheet: { type: Sheet, xslt: sheet.xsl }
ports:
  orders: { receive: api, type: Order }
  amounts: { receive: api, type: Amounts }
  pointed: { receive: api, type: Pointed }
  tables: { receive: api, type: Table }
  yearly: { receive: schedule, cron: "0 0 1 7 *", type: Tick }
  ticks: { send: discard, filter: message.type == 'Tick' }
  sheets: { send: discard, filter: message.type == 'Table', map: sheet }
orchestrations:
  order:
    steps:
      - { receive: Order, as: order }
      - set:
          counts: ${[order.body.count + 0, int(order.body.count)]}
          due: ${timestamp(order.body.due)}
      - delay: 1s
      - log: ${counts.map(n, n / 2)} ${order.properties.Count / 2}
      - log: ${due.format('%F %R')} ${order.properties.Due.getDate()}
      - delay: ${due}
  amount:
    steps:
      - { receive: [Amounts, Pointed], as: rows }
      - set: { sum: "${rows.body[0].Sum}" }
      - delay: 1s
      - log: ${sum + 0} ${rows.body[0].Sum + 0}
