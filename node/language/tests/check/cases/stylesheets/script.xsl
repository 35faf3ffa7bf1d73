<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <msxsl:script xmlns:msxsl="urn:schemas-microsoft-com:xslt"/>
</xsl:stylesheet>
