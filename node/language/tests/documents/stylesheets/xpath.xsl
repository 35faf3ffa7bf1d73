<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:output method="text"/>
  <xsl:template match="/">
    <xsl:value-of select="concat(1 div 0, -1 div 0, 0 div 0, -0, 7 mod -2, 1e3, round(-2.5), round(2.5))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(substring('12345', 1.5, 2.6), substring('åäö', 2), substring('abc', 0 div 0), substring('abc', -1 div 0))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(translate('Åsa-b', 'Ås-', 'aS'), '|', normalize-space(//Note), '|', substring-after('a=b=c', '='))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(name(id('buyer')), count(//Line[lang('sv')]), //Line[3]/preceding-sibling::*[1]/@n, (//Item)[last()])"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(count(//Qty[1]/following::*), ' ', count(//Leaf/preceding::node()), ' ', name(//Leaf/ancestor::*[2]))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(//Qty = //Price, //Qty != 10, //Qty > 9, //None = false(), //Price = 12)"/><xsl:text>&#10;</xsl:text>
  </xsl:template>
</xsl:stylesheet>
