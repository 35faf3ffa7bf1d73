<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
    xmlns:func="http://exslt.org/functions" xmlns:my="urn:my" extension-element-prefixes="func">
  <xsl:output method="text"/>
  <func:function name="my:factorial">
    <xsl:param name="n"/>
    <xsl:choose>
      <xsl:when test="$n = 1"><func:result select="1"/></xsl:when>
      <xsl:otherwise><func:result select="$n * my:factorial($n - 1)"/></xsl:otherwise>
    </xsl:choose>
  </func:function>
  <func:function name="my:first">
    <xsl:param name="nodes" select="//Qty"/>
    <func:result><xsl:value-of select="$nodes[1]"/></func:result>
  </func:function>
  <xsl:template match="/">
    <xsl:value-of select="my:factorial(10)"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(my:first(//Item), my:first(), function-available('my:first'))"/><xsl:text>&#10;</xsl:text>
  </xsl:template>
</xsl:stylesheet>
