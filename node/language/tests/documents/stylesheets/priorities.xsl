<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:p="urn:party">
  <xsl:output indent="yes"/>
  <xsl:key name="unit" match="Line" use="@unit"/>
  <xsl:template match="/"><R><xsl:apply-templates select="//node()[not(self::text())] | //@*"/><xsl:apply-templates select="//Line" mode="p:m"/></R></xsl:template>
  <xsl:template match="node()"><node/></xsl:template>
  <xsl:template match="@*"/>
  <xsl:template match="p:*"><party/></xsl:template>
  <xsl:template match="@p:*"><party-attribute/></xsl:template>
  <xsl:template match="Item | Qty"><name/></xsl:template>
  <xsl:template match="Line[last()]/Item"><last/></xsl:template>
  <xsl:template match="/Order//Price[. > 100]"><dear/></xsl:template>
  <xsl:template match="Price" priority="-1"><never/></xsl:template>
  <xsl:template match="key('unit', 'KG')"><by-key/></xsl:template>
  <xsl:template match="processing-instruction('route')"><route/></xsl:template>
  <xsl:template match="Line" mode="q:m" xmlns:q="urn:party"><mode at="{position()} of {last()}"/></xsl:template>
</xsl:stylesheet>
