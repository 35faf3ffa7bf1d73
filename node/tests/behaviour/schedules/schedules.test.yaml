# In 2030, Oslo's clocks go from 02:00 to 03:00 on 31 March, and back from 03:00 on 27 October.
tests:
  a time that is skipped is due when the gap ends:
    - { deploy: ., set: { cron: "30 2 30,31 3 *" } }
    - advance: 100d
    - expect:
        sent: { out: [body: { due: "2030-03-30T01:30:00Z" }, body: { due: "2030-03-31T01:00:00Z" }] }

  a time that comes twice is due the first time:
    - { deploy: ., set: { cron: "30 2 27,28 10 *" } }
    - advance: 7176h45m
    - restart: true
    - advance: 30d
    - expect:
        sent: { out: [body: { due: "2030-10-27T00:30:00Z" }, body: { due: "2030-10-28T01:30:00Z" }] }

  an hourly schedule follows the clock through the long night:
    - { deploy: ., set: { cron: "30 * 27 10 *" } }
    - advance: 365d
    - expect: { sent: { out: 25 } }

  a year has one message a day:
    - advance: 365d
    - expect: { sent: { out: 365 } }

  a stopped port skips its times:
    - stop: clock
    - advance: 3d
    - start: clock
    - advance: 1d
    - expect: { sent: { out: [body: { due: "2030-01-04T01:30:00Z" }] } }

  a new schedule replaces the old:
    - advance: 1h
    - { deploy: ., set: { cron: "0 12 * * *" } }
    - advance: 1d
    - expect: { sent: { out: [at: 11h] } }

  # 2030 starts on a Tuesday.
  a day must fit both fields if one starts with a star:
    - { deploy: ., set: { cron: "0 12 */2 * MON" } }
    - advance: 28d
    - expect:
        sent: { out: [body: { due: "2030-01-07T11:00:00Z" }, body: { due: "2030-01-21T11:00:00Z" }] }

  the same holds for a weekday that starts with a star:
    - { deploy: ., set: { cron: "0 12 1-7 * */7" } }
    - advance: 28d
    - expect: { sent: { out: [body: { due: "2030-01-06T11:00:00Z" }] } }

  otherwise either field is enough:
    - { deploy: ., set: { cron: "0 12 1,15 * MON" } }
    - advance: 28d
    - expect: { sent: { out: 6 } }

  weekdays wrap around:
    - { deploy: ., set: { cron: "0 0 12 ? * fri-mon" } }
    - advance: 7d
    - expect: { sent: { out: [at: 83h, at: 107h, at: 131h, at: 155h] } }

  months and days wrap around:
    - { deploy: ., set: { cron: "0 12 30-1 NOV-FEB *" } }
    - advance: 365d
    - expect: { sent: { out: 9 } }

  a step goes on past the end of the day:
    - { deploy: ., set: { cron: "30 21-4/2 * * *" } }
    - advance: 1d
    - expect: { sent: { out: [at: 30m, at: 2h30m, at: 20h30m, at: 22h30m] } }

  a step may start at a number:
    - { deploy: ., set: { cron: "0 5/20 * * * ?" } }
    - advance: 1h
    - expect: { sent: { out: [at: 5m, at: 25m, at: 45m] } }

  six fields without a question mark count weekdays as cron does:
    - { deploy: ., set: { cron: "0 0 12 * * 2" } }
    - advance: 7d
    - expect: { sent: { out: [body: { due: "2030-01-01T11:00:00Z" }] } }

  the first Monday and the last Friday:
    - { deploy: ., set: { cron: "0 12 ? * MON#1,FRI#L" } }
    - advance: 31d
    - expect:
        sent: { out: [body: { due: "2030-01-07T11:00:00Z" }, body: { due: "2030-01-25T11:00:00Z" }] }
