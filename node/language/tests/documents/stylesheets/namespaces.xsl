<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:p="urn:party" exclude-result-prefixes="p">
  <xsl:template match="/">
    <R xmlns="urn:r" xmlns:kept="urn:kept" braces="{{{'}'}}}">
      <xsl:element name="{name(//p:Buyer)}"><xsl:attribute name="p:x">1</xsl:attribute></xsl:element>
      <xsl:element name="none" namespace=""><xsl:attribute name="x" namespace="urn:new">1</xsl:attribute></xsl:element>
      <xsl:element name="q:e" namespace="urn:q"><xsl:attribute name="xml:lang">en</xsl:attribute></xsl:element>
      <twice x="1"><xsl:attribute name="x">2</xsl:attribute><xsl:copy-of select="//p:Buyer/@p:vat"/></twice>
      <xsl:copy-of select="/*/*[last()]"/>
      <xsl:comment>note</xsl:comment>
      <xsl:processing-instruction name="go">now</xsl:processing-instruction>
      <count><xsl:value-of select="count(//Leaf/namespace::*[name() != ''])"/></count>
    </R>
  </xsl:template>
</xsl:stylesheet>
