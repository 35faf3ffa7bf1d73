application: brokers
messages:
  Job: { format: json }
ports:
  jobs: { receive: amqp, url: "amqps://shop@bus.example", address: /queues/jobs }
  events:
    send: amqp
    url: amqps://shop@bus.example
    address: /queues/events
    filter: message.properties.Rank > 5
    subject: job ${message.body.id}
  lines:
    send: sql
    url: sqlserver://app@db.example/shop
    filter: has(message.body.lines)
    for_each: message.body.lines
    statement: EXEC add_line :job, :sku
    parameters: { job: "${message.body.id}", sku: "${item.sku}" }
