<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:date="http://exslt.org/dates-and-times">
  <xsl:output method="text"/>
  <xsl:param name="sender"/>
  <xsl:param name="count"/>
  <xsl:param name="urgent" select="true()"/>
  <xsl:param name="reference"/>
  <xsl:param name="id" select="0"/>
  <xsl:param name="units" select="/.."/>
  <xsl:template match="/">
    <xsl:value-of select="concat($sender, ' ', Order/Unit[$count], ' ', not($urgent), ' ', string-length($reference))"/>
    <xsl:value-of select="concat(' ', $id, ' ', document('codes/units.xml')//Unit[@code = $units], ' ', date:date())"/>
  </xsl:template>
</xsl:stylesheet>
