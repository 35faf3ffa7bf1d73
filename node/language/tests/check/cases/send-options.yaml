# Each port has one mistake in an option that all send ports share.
application: send-options
messages:
  Order: { format: json, promote: { Id: body.id } }
ports:
  backoff: { send: worker, retry: { backoff: 0.5 } }
  retry: { send: worker, retry: true }
  timeout: { send: worker, timeout: 0s }
  concurrency: { send: worker, concurrency: 0 }
  ordered: { send: worker, ordered: { by: body.id } }
  delivery: { send: worker, delivery: exactly_once }
  failure: { send: worker, on_failure: rout }
  backup: { send: worker, backup: { folder: undelivered } }
  nested: { send: worker, backup: { send: worker, ordered: true } }
  reply: { send: discard, reply: Order }
  silent: { send: worker }
orchestrations:
  main:
    steps:
      - { receive: Order, as: order }
      - { request: order, port: silent, as: response }
      - { send: order, await: delivery }
