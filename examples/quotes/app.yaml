# Asks suppliers for quotes and orders from the cheapest. It shows three patterns: gathering answers
# until a deadline (`buy`), a reminder with an expiry (`approve`), and a nightly report (`report`).
application: quotes

settings:
  alpha: http://127.0.0.1:9001
  beta: http://127.0.0.1:9002
  approver: http://127.0.0.1:9003
  deadline: 10m # how long the suppliers have, retries included
  limit: 1000 # a higher price needs an approval
  remind: 1d
  expire: 3d

messages:
  Inquiry: { format: json } # { "id": ... }
  Quote: { format: json } # { "price": ... }
  Approval: { format: json, promote: { InquiryId: body.inquiry } }
  # A constant property gives all orders and ticks one key, and so one mailbox.
  Order: { format: json, promote: { Book: "'orders'" } }
  Tick: { format: json, promote: { Book: "'orders'" } }
  Report: { format: csv, columns: [Supplier, Orders, Total] }

ports:
  inquiries: { receive: api, type: Inquiry }
  approvals: { receive: api, type: Approval }
  nightly: { receive: schedule, cron: "59 23 * * *", type: Tick }
  # A quote that misses the deadline is of no use, so it is not kept for an operator.
  alpha: { send: http, url: "${settings.alpha}/quotes", reply: Quote, unclaimed: discard }
  beta: { send: http, url: "${settings.beta}/quotes", reply: Quote, unclaimed: discard }
  approver: { send: http, url: "${settings.approver}/reminders" }
  orders: { send: file, folder: orders, filter: message.type == 'Order' }
  # Here now() is when the report was made, so a retry after midnight keeps its name.
  reports: { send: file, folder: reports, name: "${now().format('%Y-%m-%d')}.csv" }

orchestrations:
  buy:
    variables: { offers: [] }
    steps:
      - { receive: Inquiry, as: inquiry }
      # Ends when all have answered, or at the deadline with the offers that it has by then.
      - scope: none
        timeout: ${settings.deadline}
        steps:
          - for_each: [alpha, beta]
            as: supplier
            concurrency: 2
            steps:
              # A scope for each, so that one supplier's failure does not cancel the other's request.
              - scope: none
                steps:
                  - { request: inquiry, port: "${supplier}", as: quote }
                  - set:
                      offers: "${offers + [{'supplier': supplier, 'price': quote.body.price}]}"
                catch:
                  - fault: [DeliveryFailed, InvalidMessage]
        catch:
          - fault: Timeout
      - if: size(offers) == 0
        then: [terminate: nobody quoted]
      - construct: Order
        as: order
        body: "${{'inquiry': inquiry.body.id} + offers.minBy(offer, offer.price)}"
      - if: order.body.price > settings.limit
        then: [{ call: approve, with: { order: "${order}" } }]
      - send: order # to both of its subscribers: the port `orders`, and `report`

  approve:
    parameters: [order]
    correlations:
      by_inquiry: [InquiryId]
    steps:
      - { initialize: by_inquiry, with: { InquiryId: "${order.body.inquiry}" } }
      - set: { expiry: "${now() + duration(settings.expire)}" }
      # Each round asks, and waits for the approval until the next reminder or the expiry.
      - while: now() < expiry
        steps:
          - { send: order, port: approver }
          - listen:
              - { receive: Approval, follow: by_inquiry, steps: [return: null] }
              - delay: ${min(now() + duration(settings.remind), expiry)}
      - terminate: nobody approved it

  # One instance collects orders until a tick. The next order, or tick, starts the next instance.
  report:
    variables: { orders: [] }
    correlations:
      book: [Book]
    steps:
      - { receive: [Order, Tick], as: next, initialize: book }
      - while: next.type == 'Order'
        steps:
          - set: { orders: "${orders + [next.body]}" }
          - { receive: [Order, Tick], as: next, follow: book }
      - construct: Report
        as: report
        body: >-
          ${orders.groupBy(order, order.supplier).values().map(group, {
            'Supplier': group[0].supplier,
            'Orders': size(group),
            'Total': sum(group.map(order, order.price))
          })}
      - { send: report, port: reports }
