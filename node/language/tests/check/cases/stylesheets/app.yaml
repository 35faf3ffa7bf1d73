application: stylesheets
messages: { A: { format: xml } }
maps:
  document: { type: A, xslt: document.xsl }
  include: { type: A, xslt: include.xsl }
  script: { type: A, xslt: script.xsl }
  extension: { type: A, xslt: extension.xsl }
  version: { type: A, xslt: version.xsl }
  writes: { type: A, xslt: writes.xsl }
