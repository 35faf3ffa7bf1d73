<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:output method="text"/>
  <xsl:template match="/">
    <xsl:for-each select="//Item | //Price">
      <xsl:number/>, <xsl:number count="Line" format="(a)"/>, <xsl:number level="any" count="Item|Price" format="I"/>
      <xsl:number level="multiple" count="Lines|Line|Line/*" format=" 1.01-A "/>
      <xsl:number level="any" count="Item|Qty|Price" from="Line" format="i&#10;"/>
    </xsl:for-each>
    <xsl:number value="1234567.5" grouping-separator=" " grouping-size="3"/>, <xsl:number value="703" format="A"/>, <xsl:number value="1994" format="I"/>
  </xsl:template>
</xsl:stylesheet>
