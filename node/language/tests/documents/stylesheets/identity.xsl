<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:template match="@*|node()"><xsl:copy><xsl:apply-templates select="@*|node()"/></xsl:copy></xsl:template>
  <xsl:template match="Line[position() mod 2 = 0]"/>
  <xsl:template match="@unit[. = 'EA']"><xsl:attribute name="unit">each</xsl:attribute></xsl:template>
</xsl:stylesheet>
