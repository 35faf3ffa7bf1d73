<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:template match="/">
    <Root>
      <OutputMessagePart_0><xsl:copy-of select="Items/Item[1]"/></OutputMessagePart_0>
      <OutputMessagePart_1><xsl:value-of select="count(Items/Item)"/> items</OutputMessagePart_1>
    </Root>
  </xsl:template>
</xsl:stylesheet>
