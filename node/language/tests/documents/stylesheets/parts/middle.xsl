<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:import href="base.xsl"/>
  <xsl:template match="Line[@n = 1]"><middle><xsl:apply-imports/></middle></xsl:template>
</xsl:stylesheet>
