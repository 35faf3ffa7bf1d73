<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:x="urn:x" extension-element-prefixes="x">
  <xsl:template match="/">
    <R copy="{element-available('xsl:copy')}" concat="{function-available('concat')}" version="{system-property('xsl:version')}">
      <x:magic><xsl:fallback>plain</xsl:fallback></x:magic>
      <xsl:if test="function-available('x:magic')"><xsl:value-of select="x:magic()"/></xsl:if>
      <xsl:message>goes nowhere</xsl:message>
    </R>
  </xsl:template>
</xsl:stylesheet>
