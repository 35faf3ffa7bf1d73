<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:output method="text"/>
  <xsl:template match="/Table">
    <xsl:text>Name,=Note&#10;</xsl:text>
    <xsl:for-each select="Row">
      <xsl:value-of select="concat(., ',&quot;', ., '&quot;&#10;')"/>
    </xsl:for-each>
  </xsl:template>
</xsl:stylesheet>
