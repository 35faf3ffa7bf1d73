application: schedules
settings: { cron: "30 2 * * *" }
messages:
  Tick: { format: json }
ports:
  clock: { receive: schedule, cron: "${settings.cron}", zone: Europe/Oslo }
  out: { send: discard, filter: "true" }
