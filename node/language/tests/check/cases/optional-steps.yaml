# A condition may keep a step from running when its setting is blank.
application: optional
settings: { pause: null, audit: "" }
orchestrations:
  main:
    steps:
      - { receive: "*", as: m }
      - if: settings.pause != null
        then:
          - delay: ${settings.pause}
      - if: settings.audit != ''
        then:
          - { send: m, port: "${settings.audit}" }
