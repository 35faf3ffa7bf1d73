<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
    xmlns:date="http://exslt.org/dates-and-times"
    xmlns:str="http://exslt.org/strings">
  <xsl:output method="text"/>
  <xsl:variable name="t" select="'2024-02-29T23:30:15.5+02:00'"/>
  <xsl:template match="/">
    <xsl:value-of select="concat(date:date($t), ' ', date:time($t), ' ', date:year($t), ' ', date:leap-year($t), ' ', date:year('soon'))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(date:month-name($t), date:month-abbreviation('--05-17'), date:day-name($t), date:day-abbreviation($t))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(date:week-in-year($t), ' ', date:week-in-month($t), ' ', date:day-in-year($t), ' ', date:day-of-week-in-month($t))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(date:day-in-week($t), ' ', date:hour-in-day($t), ' ', date:minute-in-hour($t), ' ', date:second-in-minute($t))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(date:add($t, 'P1Y1DT1H'), ' ', date:add('2024-01-31', 'P1M'), ' ', date:add('2024', '-PT1S'), date:add('2023-02-29', 'P1D'))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(date:difference('2024-01-01', '2024-03-01'), ' ', date:difference('2024-05', '2021-01-09'), ' ', date:difference($t, '2024-03-01T00:00:00Z'))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(date:duration(90061.5), ' ', date:seconds('P1DT1S'), ' ', date:seconds($t) mod 100000, ' ', date:add-duration('P1D', '-PT1H'))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="date:sum(str:split('P1Y P2M PT90M'))"/><xsl:text>&#10;</xsl:text>
  </xsl:template>
</xsl:stylesheet>
