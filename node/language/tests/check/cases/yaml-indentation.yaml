application: indentation
messages:
  Order:
    format: xml
      root: Order
