<o:Order xmlns:o="urn:orders:order">
  <Id>4711</Id>
  <Line>
    <Sku>bolt</Sku>
    <Quantity>10</Quantity>
    <Price>1.35</Price>
  </Line>
  <Line>
    <Sku>nut</Sku>
    <Quantity>100</Quantity>
    <Price>0.25</Price>
  </Line>
</o:Order>
