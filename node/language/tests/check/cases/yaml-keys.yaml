application: keys
settings:
  a: 1
  a: 2
  b: { <<: text }
  c: "{{ fine }}"
  d: {{ name }}
ports:
  # A mistake in an anchor is reported once, however often it is used.
  one: &port { send: file, folder: out, timeout: soon }
  two: *port
  three: { <<: *port, folder: other }
