<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:output method="text"/>
  <xsl:key name="item" match="Line" use="Item"/>
  <xsl:template match="/">
    <xsl:for-each select="//Line[generate-id() = generate-id(key('item', Item)[1])]">
      <xsl:sort select="Item"/>
      <xsl:value-of select="concat(Item, '=', sum(key('item', Item)/Price), ' ', count(//Line[Item = current()/Item]), '&#10;')"/>
    </xsl:for-each>
    <xsl:for-each select="//Line"><xsl:sort select="Qty" data-type="number"/><xsl:value-of select="@n"/></xsl:for-each>
    <xsl:apply-templates select="//Line/@n">
      <xsl:sort select="../Price" data-type="number" order="{'descending'}"/>
      <xsl:sort select="position()" data-type="number" order="descending"/>
    </xsl:apply-templates>
    <xsl:value-of select="count(key('item', //Item))"/>
  </xsl:template>
</xsl:stylesheet>
