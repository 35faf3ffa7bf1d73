<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
    xmlns:str="http://exslt.org/strings"
    xmlns:crypto="http://exslt.org/crypto">
  <xsl:output method="text"/>
  <xsl:template match="/">
    <xsl:value-of select="concat(count(str:tokenize('a, b;c', ', ;')), str:split('a--b--c', '--')[2], count(str:split('abc', '')), str:concat(//Item))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(str:padding(5, 'ab'), str:align('x', '.....', 'center'), str:align('x', '...', 'right'), str:align('long', '..'))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(str:replace('a bolt, a Nail', //Item, //Qty), str:replace('abc', '', '-'), str:replace('abc', 'b', ''))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(str:encode-uri('a b/å?', true()), str:encode-uri('a b/å?', false()), str:decode-uri('a%20%C3%A5'))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(crypto:md5('abc'), ' ', crypto:sha1('abc'), ' ', crypto:md4('abc'))"/><xsl:text>&#10;</xsl:text>
    <xsl:value-of select="concat(crypto:rc4_encrypt('k', 'abc'), ' ', crypto:rc4_decrypt('k', '404b1b'))"/><xsl:text>&#10;</xsl:text>
  </xsl:template>
</xsl:stylesheet>
