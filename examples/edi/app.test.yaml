tests:
  orders are acknowledged and billed:
    - &orders { publish: inbox, file: samples/orders.edi }
    - expect:
        sent:
          partners:
            - { to: ACME-000000001.edi, body: { AK9: { AK901: A, AK904: 2 } } }
            - { to: ACME-000000002.edi, body: { BIG: { BIG04: 4711 }, TDS: { TDS01: 8700 } } }
            - { to: ACME-000000003.edi, body: { BIG: { BIG04: 4712 }, TDS: { TDS01: 19900 } } }

  an interchange that comes again is not billed again:
    - *orders
    - *orders
    - expect:
        instances: 2
        messages: [{ state: suspended, reason: Duplicate }]

  an invoice that is rejected is reported, and so is one that is never acknowledged:
    - *orders
    - publish: inbox
      body: |
        ISA*00*          *00*          *ZZ*ACME           *ZZ*FERMATA        *300101*1000*U*00401*000000042*0*P*:~
        GS*FA*ACME*FERMATA*20300101*1000*42*X*004010~
        ST*997*0001~AK1*IN*2~AK2*810*0002~AK5*R*5~AK9*R*1*1*0~SE*6*0001~
        GE*1*42~
        IEA*1*000000042~
    - advance: 1d
    - expect:
        sent:
          alerts:
            - { at: 0s, body: { rejected: ACME-4711 } }
            - { at: 1d, body: { unacknowledged: ACME-4712 } }
