application: cron
messages:
  Tick: { format: json }
ports:
  out: { send: discard, filter: "true" }
  quartz: { receive: schedule, cron: "0 0 12 ? * 2" }
  range: { receive: schedule, cron: "0 12 ? * 2-6" }
  nth: { receive: schedule, cron: "0 12 * * 6#3,1L" }
  year: { receive: schedule, cron: "0 0 12 ? * MON 2030" }
  short: { receive: schedule, cron: "0 12 *" }
  name: { receive: schedule, cron: "0 12 * * MONDAY" }
  step: { receive: schedule, cron: "0 22-2/0 * * *" }
  event: { receive: schedule, cron: "@reboot" }
  # These have one meaning.
  zero: { receive: schedule, cron: "0 0 12 ? * 0-4" }
  stepped: { receive: schedule, cron: "0 0 12 ? * */2" }
  named: { receive: schedule, cron: "0 0 12 ? * FRI#3" }
  plain: { receive: schedule, cron: "0 0 12 * * 7-2" }
