fermata import "$repository/node/import/sample" --out imported
cp "$repository/node/import/sample/order.xml" before.xml
cat >after.xml <<END
<ns0:Invoice xmlns:ns0="urn:orders:invoice">
  <Number>INV-004711</Number>
  <Item><Sku>bolt</Sku><Amount>13.5</Amount></Item>
  <Item><Sku>nut</Sku><Amount>25</Amount></Item>
  <Total>38.5</Total>
</ns0:Invoice>
END
block 1
