erp:
  url: https://erp.example
  login: https://login.example/token
registry: https://registry.example/svc
catalogue: https://catalogue.example/products
catalogue_host: catalogue.example
