<!-- Maps each field to another schema, sorts the lines, and sums them by tax rate. -->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
    xmlns:cac="urn:oasis:names:specification:ubl:schema:xsd:CommonAggregateComponents-2"
    xmlns:cbc="urn:oasis:names:specification:ubl:schema:xsd:CommonBasicComponents-2"
    exclude-result-prefixes="cac cbc">
  <xsl:key name="rate" match="cac:InvoiceLine" use="cac:Item/cac:ClassifiedTaxCategory/cbc:Percent"/>
  <xsl:template match="/*">
    <Booking number="{cbc:ID}" date="{translate(cbc:IssueDate, '-', '')}">
      <Supplier><xsl:value-of select="cac:AccountingSupplierParty//cbc:Name"/></Supplier>
      <xsl:apply-templates select="cac:InvoiceLine">
        <xsl:sort select="cbc:LineExtensionAmount" data-type="number" order="descending"/>
      </xsl:apply-templates>
      <xsl:for-each select="cac:InvoiceLine[generate-id() = generate-id(key('rate', .//cbc:Percent)[1])]">
        <Tax rate="{.//cbc:Percent}">
          <xsl:value-of select="format-number(sum(key('rate', .//cbc:Percent)/cbc:LineExtensionAmount), '0.00')"/>
        </Tax>
      </xsl:for-each>
    </Booking>
  </xsl:template>
  <xsl:template match="cac:InvoiceLine">
    <xsl:variable name="quantity" select="cbc:InvoicedQuantity"/>
    <Row position="{position()}" line="{cbc:ID}">
      <Text><xsl:value-of select="normalize-space(cac:Item/cbc:Name)"/></Text>
      <xsl:if test="$quantity > 1">
        <Quantity unit="{$quantity/@unitCode}"><xsl:value-of select="$quantity"/></Quantity>
      </xsl:if>
      <Gross><xsl:value-of select="format-number($quantity * cac:Price/cbc:PriceAmount, '#,##0.000000')"/></Gross>
      <Net currency="{cbc:LineExtensionAmount/@currencyID}"><xsl:value-of select="cbc:LineExtensionAmount"/></Net>
    </Row>
  </xsl:template>
</xsl:stylesheet>
