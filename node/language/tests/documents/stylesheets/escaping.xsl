<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:output encoding="ISO-8859-1" cdata-section-elements="data"/>
  <xsl:variable name="raw"><xsl:text disable-output-escaping="yes">&lt;raw/></xsl:text>&lt;</xsl:variable>
  <xsl:template match="/">
    <R a="&lt;&quot;&amp;&#10;&#9;€å">&lt;&amp;>&#13;€å<data>a]]&gt;b&lt;</data><xsl:copy-of select="$raw"/></R>
  </xsl:template>
</xsl:stylesheet>
