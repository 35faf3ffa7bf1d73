<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:str="http://exslt.org/strings">
  <xsl:template name="line" match="Line">
    <xsl:param name="total"/>
    <xsl:value-of select="$totl"/>
    <xsl:value-of select="upper-case(.)"/>
    <a b="{str:tokenise(.)}"/>
    <xsl:value-of select="key('lines', .)"/>
    <xsl:value-of select="substring(.)"/>
    <xsl:value-of select="p:a"/>
    <xsl:call-template name="lines"/>
    <xsl:call-template name="line"><xsl:with-param name="totals"/></xsl:call-template>
    <xsl:for-each-group select="*" group-by="."/>
    <xsl:if/>
  </xsl:template>
  <xsl:template match="../a"/>
  <xsl:include href="names.xsl"/>
</xsl:stylesheet>
