# Each value that needs quotes is one error, and the rest of the file is still checked.
application: traps
messages:
  Order: { format: json }
ports:
  drop:
    receive: file
    folder: in
    pattern: *.xml
orchestrations:
  main:
    steps:
      - { receive: Order, as: order }
      - set: { id: order-${order.id}, total: ${order.body['total']}, done: false }
      - while: !done
        steps:
          - if: ! done && total > 1
            then: []
          - if: 'a' == id
            then: []
      - set:
          size: ${total > 10 ? 'large' : 'small'}
          sizes:
            - ${done ? 1 : 2}
            - ${id}: 1
      - log: ${id} ${size} ${totl}
      - { if: !done, then: [] }
      - if: !(done || has(order.body['x'])) && !done # a comment
        then: []
      - if: !order.body['paid']
        then: []
      - log: total: ${total}
      - receive: *
        follow: nothing
      - set: {
          a: ${'x' + id},
          b: [${id}, 1] }
