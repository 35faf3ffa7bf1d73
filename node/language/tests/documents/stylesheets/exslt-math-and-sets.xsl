<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
    xmlns:math="http://exslt.org/math"
    xmlns:set="http://exslt.org/sets">
  <xsl:output method="text"/>
  <xsl:template match="/">
    <xsl:value-of select="concat(math:min(//Price), ' ', math:max(//Qty), ' ', count(math:highest(//Price)), ' ', math:lowest(//Price)/../@n)"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(math:abs(-2), math:sqrt(16), math:power(2, 10), math:constant('PI', 4), math:cos(0), math:random() &lt; 1)"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(count(set:distinct(//Item)), count(set:difference(//Line, //Line[1])), count(set:intersection(//*, //Qty)))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(count(set:leading(//Line, //Line[2])), count(set:trailing(//Line, //Line[2])), set:has-same-node(//Line, //Qty))"/><xsl:text>&#10;</xsl:text>
  </xsl:template>
</xsl:stylesheet>
