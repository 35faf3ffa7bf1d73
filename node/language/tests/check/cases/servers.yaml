application: servers
messages: { Row: { format: json }, Rows: { format: csv } }
ports:
  password: { receive: sql, url: "postgres://app:hunter2@db.example/shop", query: SELECT 1 }
  secret: { send: amqp, url: "amqps://shop:${secret('BUS')}@bus.example", address: jobs }
  ado: { receive: sql, url: "Server=db;User Id=app;Password=hunter2", query: SELECT 1 }
  scheme: { receive: sql, url: "oracle://app@db.example/shop", query: SELECT 1 }
  options: { receive: sql, url: "postgres://app@db.example/shop?sslmode=disable", query: SELECT 1 }
  clear: { receive: amqp, url: "amqp://shop@bus.example", address: jobs }
  spliced: { send: sql, url: "mysql://app@db/shop", statement: "DELETE FROM t WHERE id = ${message.body.id}" }
  misspelt: { send: sql, url: "mysql://app@db/shop", statement: "CALL book(:totl)", parameters: { total: 1 } }
  quoted: { send: sql, url: "mysql://app@db/shop", statement: "CALL book(':id')", parameters: { id: 1 } }
  unclosed: { send: sql, url: "sqlserver://app@db/shop", statement: "SELECT [a" }
  two: { send: sql, url: "postgres://app@db/shop", statement: "DELETE FROM a; DELETE FROM b" }
  all: { receive: sql, url: "postgres://app@db/shop", query: SELECT * FROM t, after: DELETE FROM t }
  no-host-key: { send: sftp, url: "sftp://shop@bank.example/in", password: "${secret('BANK')}" }
  bad-host-key: { send: sftp, url: "sftp://shop@bank.example/in", private_key: id_rsa, host_key: any }
  both: { receive: ftp, url: "ftp://shop@bank.example/out", keep: true, archive: done }
  circle: { receive: ftp, url: "ftp://shop@bank.example/out", archive: /out/ }
  nameless: { send: file, folder: out, exists: append }
  list: { send: smtp, url: "smtp://mail.example", sender: shop@example.com, to: "a@example.com, b@example.com" }
  literal: { send: sql, url: "mysql://app@db/shop", password: hunter2, statement: "CALL book(:id)", parameters: { id: message.body.id } }
  instance: { receive: sql, url: 'sqlserver://app@db\SHOP/shop', query: SELECT 1 }
  slash: { receive: ftp, url: "ftp://shop:1234/5@bank.example/out" }
  keyless: { receive: sql, url: "postgres://app@db/shop", query: DELETE FROM t RETURNING * }
  rows: { receive: sql, url: "postgres://app@db/shop", query: SELECT 1, type: Rows }
  cut: { receive: sql, url: "mysql://app@db/shop", type: Row, key: id, query: SELECT * FROM t LIMIT 9, after: "CALL mark(:ord)" }
  whole: { receive: sql, url: "mysql://app@db/shop", type: Row, key: id, query: SELECT * FROM t WHERE ord = (SELECT ord FROM t LIMIT 1), after: "CALL mark(:ord)" }
  single: { receive: sql, url: "mysql://app@db/shop", type: Row, key: id, query: SELECT * FROM t LIMIT 9, after: "CALL mark(:id)" }
