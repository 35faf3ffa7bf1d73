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
