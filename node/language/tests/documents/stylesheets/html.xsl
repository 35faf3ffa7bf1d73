<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
  <xsl:template match="/">
    <html>
      <head><title>Order</title><script>if (a &lt; b) go()</script></head>
      <body>
        <p>a<br/>b &amp; c</p>
        <ul><xsl:for-each select="//Item"><li><a href="/item/{.} x"><xsl:value-of select="."/></a></li></xsl:for-each></ul>
        <input checked="checked"/><div/>
      </body>
    </html>
  </xsl:template>
</xsl:stylesheet>
