<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:a="urn:alias" xmlns:out="urn:out">
  <xsl:namespace-alias stylesheet-prefix="a" result-prefix="out"/>
  <xsl:template match="/"><a:made a:by="alias"/></xsl:template>
</xsl:stylesheet>
