tests:
  a port keeps its transport while messages wait at it:
    - stop: out
    - { publish: in, body: {} }
    - { deploy: next/discarding.yaml, refused: changes the transport of the port out }
    - start: out
    - deploy: next/discarding.yaml
    - expect: { sent: { out: 1 } }
