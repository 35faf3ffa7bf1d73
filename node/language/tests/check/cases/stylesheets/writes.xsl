<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:template match="/"><e:document xmlns:e="http://exslt.org/common" href="a"/></xsl:template>
</xsl:stylesheet>
