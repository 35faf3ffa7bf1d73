<!-- Maps each line, and sums the lines by name. -->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:key name="named" match="Line" use="Name"/>
  <xsl:template match="/Invoice">
    <Booking number="{ID}">
      <xsl:for-each select="Line">
        <Row invoice="{../ID}" of="{count(../Line)}" sku="{Sku}" amount="{Amount}"/>
      </xsl:for-each>
      <xsl:for-each select="Line[generate-id() = generate-id(key('named', Name)[1])]">
        <xsl:sort select="Name"/>
        <Sum name="{Name}" amount="{sum(key('named', Name)/Amount)}"/>
      </xsl:for-each>
    </Booking>
  </xsl:template>
</xsl:stylesheet>
