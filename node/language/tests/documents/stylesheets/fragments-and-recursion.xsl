<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
    xmlns:exsl="http://exslt.org/common">
  <xsl:variable name="empty"><xsl:if test="false()">x</xsl:if></xsl:variable>
  <xsl:variable name="nothing"/>
  <xsl:template match="/">
    <xsl:variable name="rows"><row>1</row>and<row>2</row></xsl:variable>
    <xsl:variable name="sum"><xsl:call-template name="sum"><xsl:with-param name="n" select="900"/></xsl:call-template></xsl:variable>
    <R text="{$rows}" sum="{$sum + 1}" rows="{count(exsl:node-set($rows)/row)}" true="{boolean($empty)}" false="{boolean($nothing)}">
      <xsl:copy-of select="$rows"/>
      <xsl:value-of select="concat(exsl:object-type($rows), exsl:object-type(/), exsl:node-set($sum)/text(), exsl:node-set(4))"/>
    </R>
  </xsl:template>
  <xsl:template name="sum">
    <xsl:param name="n"/>
    <xsl:param name="sofar" select="0"/>
    <xsl:choose>
      <xsl:when test="$n = 0"><xsl:value-of select="$sofar"/></xsl:when>
      <xsl:otherwise>
        <xsl:call-template name="sum"><xsl:with-param name="n" select="$n - 1"/><xsl:with-param name="sofar" select="$sofar + $n"/></xsl:call-template>
      </xsl:otherwise>
    </xsl:choose>
  </xsl:template>
</xsl:stylesheet>
