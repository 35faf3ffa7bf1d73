<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:output method="text"/>
  <xsl:decimal-format name="eu" decimal-separator="," grouping-separator="." NaN="none"/>
  <xsl:template match="/">
    <xsl:value-of select="format-number(1234567.891, '#,##0.00')"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="format-number(-0.5, '0.0;(0.0)')"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="format-number(-12, 'EUR 000')"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="format-number(0.256, '0.#%')"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="format-number(0.5, '#.00')"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="format-number(0.5, '#.##')"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="format-number(0, '#')"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="format-number(999.999, '#,###.##')"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="format-number(0, '.#')"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="format-number(1234.5, '#.##0,00', 'eu')"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="format-number(number('x'), '0', 'eu')"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="format-number(-1 div 0, '0')"/><xsl:text>&#10;</xsl:text>
  </xsl:template>
</xsl:stylesheet>
