<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:my="urn:my">
  <xsl:output method="text"/>
  <my:table a="own"/>
  <xsl:template match="/">
    <xsl:value-of select="document('codes/units.xml')/*/Unit[@code = current()//Line[2]/@unit]"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="document(document('codes/units.xml')/*/@more)"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="document(concat('codes/unit-', //Line/@unit, '.xml'))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="count(document('codes/units.xml') | document('codes/../codes/units.xml'))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="document('')/*/my:table/@a"/><xsl:text>&#10;</xsl:text>
  </xsl:template>
</xsl:stylesheet>
