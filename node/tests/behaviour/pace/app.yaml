application: pace
settings: { rate: 2/s }
messages:
  Note: { format: json }
ports:
  in: { receive: api }
  nightly: { receive: file, folder: in, window: { from: "22:00", to: "23:00" } }
  taken: { send: discard, filter: message.properties.Port == 'nightly' }
  slow:
    send: http
    url: https://slow.example
    filter: message.body.to == 'slow'
    rate: ${settings.rate}
    retry: { count: 1, interval: 1ms }
    backup: { send: discard }
  night:
    send: http
    url: https://night.example
    filter: message.body.to == 'night'
    window: { from: "22:00", to: "05:00", days: [mon-Wed, Friday], zone: Europe/Oslo }
    retry: { count: 1, interval: 8h }
