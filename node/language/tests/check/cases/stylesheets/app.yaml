application: stylesheets
messages: { A: { format: xml } }
maps:
  document: { type: A, xslt: document.xsl }
  include: { type: A, xslt: include.xsl }
  script: { type: A, xslt: script.xsl }
  extension: { type: A, xslt: extension.xsl }
  version: { type: A, xslt: version.xsl }
  writes: { type: A, xslt: writes.xsl }
  names: { type: A, xslt: names.xsl }
  parameters: { type: A, xslt: parameters.xsl, with: { sendr: a }, documents: [codes] }
  plain: { type: A, body: {}, with: { a: 1 } }
  dated: { type: A, xslt: parameters.xsl, with: { sender: "${now()}" } }
ports:
  in: { receive: api, type: A }
  mapped: { receive: api, type: A, map: dated }
orchestrations:
  o:
    steps:
      - { receive: A, as: a }
      - { construct: A, as: b, from: a, map: dated, with: { receiver: b } }
      - { construct: A, as: c, from: a, with: { sender: b } }
