<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:output indent="yes" standalone="yes" encoding="UTF-8" doctype-public="-//Order" doctype-system="order.dtd"/>
  <xsl:strip-space elements="*"/>
  <xsl:preserve-space elements="Extra"/>
  <xsl:template match="/"><R><xsl:copy-of select="Order/Lines | Order/@id"/><mixed>a<b><c/></b></mixed></R></xsl:template>
</xsl:stylesheet>
