tests:
  a 500 may have been done, and goes to no backup:
    - { answer: bank, with: [{ status: 500 }, { status: 200 }] }
    - { publish: in, body: {} }
    - advance: 1m
    - expect: { attempts: { bank: 1 }, messages: [{ reason: DeliveryInDoubt }] }

  so may a 303:
    - { answer: bank, with: [{ status: 303 }, { status: 200 }] }
    - { publish: in, body: {} }
    - advance: 1m
    - expect: { attempts: { bank: 1 }, messages: [{ reason: DeliveryInDoubt }] }

  a 502 is in doubt, though it is not listed:
    - { answer: bank, with: [{ status: 502 }, { status: 200 }] }
    - { publish: in, body: {} }
    - advance: 1m
    - expect: { attempts: { bank: 1 }, messages: [{ reason: DeliveryInDoubt }] }

  a 504 is in doubt, though it is listed:
    - { answer: bank, with: [{ status: 504 }, { status: 200 }] }
    - { publish: in, body: {} }
    - advance: 1m
    - expect: { attempts: { bank: 1 }, messages: [{ reason: DeliveryInDoubt }] }

  another status that is listed is retried:
    - { answer: bank, with: [{ status: 507 }, { status: 200 }] }
    - { publish: in, body: {} }
    - advance: 1m
    - expect: { attempts: { bank: 2 }, messages: 0 }

  a 400 goes to the backup:
    - { answer: bank, with: [{ status: 400 }, { status: 200 }] }
    - { publish: in, body: {} }
    - advance: 1m
    - expect: { attempts: { bank: 2 }, messages: 0 }
