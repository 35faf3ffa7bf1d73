tests:
  parameters come from the step, else from the map, else from the stylesheet:
    - { publish: orders, body: "<Order><Count>2</Count><Unit>EA</Unit><Unit>KG</Unit></Order>" }
    - expect:
        log: [it's "quoted" KG true 36 12345678901234567890 kilogram 2030-01-01]
        sent: { notes: [body: "ACME KG false 0 0  2030-01-01"] }
