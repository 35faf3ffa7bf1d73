# A test starts on a Tuesday, at 01:00 in Oslo.
tests:
  attempts are evenly spaced, and quiet time is not saved up:
    - advance: 1h
    - &slow { publish: in, body: { to: slow } }
    - *slow
    - *slow
    - advance: 2s
    - expect: { sent: { slow: [at: 1h, at: 1h500ms, at: 1h1s] } }

  a backlog leaves at the rate after a start:
    - stop: slow
    - &slow { publish: in, body: { to: slow } }
    - *slow
    - advance: 1m
    - start: slow
    - advance: 1s
    - expect: { sent: { slow: [at: 1m, at: 1m500ms] } }

  a restart brings no extra attempt:
    - &slow { publish: in, body: { to: slow } }
    - *slow
    - restart: true
    - advance: 499ms
    - expect: { attempts: { slow: 1 } }
    - advance: 1ms
    - expect: { attempts: { slow: 2 } }

  a retry takes its turn, and the backup needs none:
    - { answer: slow, with: { status: 503 } }
    - { publish: in, body: { to: slow } }
    - advance: 1s
    - expect: { attempts: { slow: [at: 0s, at: 500ms, { at: 500ms, backup: true }] } }

  a higher rate holds from its deployment on:
    - { deploy: ., set: { rate: 1/d } }
    - &slow { publish: in, body: { to: slow } }
    - *slow
    - advance: 1m
    - { deploy: ., set: { rate: 1/s } }
    - expect: { sent: { slow: [at: 0s, at: 1m] } }

  a high rate lets out a few at a time:
    - { deploy: ., set: { rate: 100/s } }
    - stop: slow
    - &slow { publish: in, body: { to: slow } }
    - *slow
    - *slow
    - start: slow
    - advance: 1s
    - expect: { sent: { slow: [at: 0s, at: 0s, at: 20ms] } }

  a window belongs to the day on which it opens:
    - &night { publish: in, body: { to: night } }
    # Thursday, at 04:59 and at 05:00.
    - advance: 51h59m
    - *night
    - advance: 1m
    - *night
    - advance: 2d
    - expect: { sent: { night: [at: 0s, at: 51h59m, at: 93h] } }

  waiting for a window uses up no retry:
    - { answer: night, with: [status: 503, status: 200] }
    - { publish: in, body: { to: night } }
    - advance: 1d
    - expect: { attempts: { night: [at: 0s, at: 21h] }, messages: 0 }

  a window follows summer time:
    # To Monday 1 July, at noon in UTC.
    - advance: 181d12h
    - { publish: in, body: { to: night } }
    - advance: 1d
    - expect: { sent: { night: [at: 181d20h] } }

  a file waits for its port's window:
    - { publish: nightly, body: {} }
    - advance: 1d
    - expect: { sent: { taken: [at: 22h] } }

  a lower rate does not pay for the turns of a higher one:
    - { deploy: ., set: { rate: 1000/s } }
    - &slow { publish: in, body: { to: slow } }
    - { deploy: ., set: { rate: 1/m } }
    - advance: 1s
    - *slow
    - advance: 2m
    - expect: { sent: { slow: [at: 0s, at: 1m] } }
