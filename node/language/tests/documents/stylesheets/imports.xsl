<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:import href="parts/middle.xsl"/>
  <xsl:include href="parts/included.xsl"/>
  <xsl:variable name="who" select="concat($later, '!')"/>
  <xsl:param name="later" select="'main'"/>
  <xsl:attribute-set name="more" use-attribute-sets="root"/>
  <xsl:attribute-set name="root"><xsl:attribute name="c"><xsl:value-of select="name(*)"/></xsl:attribute></xsl:attribute-set>
  <xsl:attribute-set name="set"><xsl:attribute name="a">main</xsl:attribute></xsl:attribute-set>
  <xsl:template match="/"><R xsl:use-attribute-sets="set more"><xsl:call-template name="named"/><xsl:apply-templates select="//Line[@n &lt; 3]"/></R></xsl:template>
  <xsl:template match="*"><main><xsl:apply-imports/></main></xsl:template>
</xsl:stylesheet>
