application: cycle
settings:
  a: &a [*a]
