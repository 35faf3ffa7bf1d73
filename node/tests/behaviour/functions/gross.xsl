<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:f="urn:fermata:functions">
  <xsl:output method="text"/>
  <xsl:template match="/"><xsl:value-of select="concat(f:gross(Line/Net), ' ', f:unit(Line/Unit), ' ', f:unit(Line/None))"/></xsl:template>
</xsl:stylesheet>
