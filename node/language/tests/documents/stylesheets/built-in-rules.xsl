<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:template match="Price"><xsl:apply-templates select="../@n"/></xsl:template>
</xsl:stylesheet>
