<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:variable name="who" select="'base'"/>
  <xsl:attribute-set name="set"><xsl:attribute name="a">base</xsl:attribute><xsl:attribute name="b">base</xsl:attribute></xsl:attribute-set>
  <xsl:template match="Line" priority="9"><base who="{$who}"/></xsl:template>
  <xsl:template name="named">base</xsl:template>
</xsl:stylesheet>
