<?xml version="1.0"?>
<!--first-->
<?route to="ledger"?>
<Order xmlns:p="urn:party" id="7" xml:lang="sv-SE">
  <p:Buyer p:vat="SE1" xml:id="buyer">Åsa &amp; Co</p:Buyer>
  <Lines>
    <Line n="1" unit="EA"><Item>bolt</Item><Qty>10</Qty><Price>0.25</Price></Line>
    <Line n="2" unit="KG"><Item>Nail</Item><Qty>2.5</Qty><Price>12</Price></Line>
    <Line n="3" unit="EA"><Item>anchor</Item><Qty>x</Qty><Price>1500.5</Price></Line>
    <Line n="4" unit="BX"><Item>bolt</Item><Qty>-3</Qty><Price>12</Price></Line>
  </Lines>
  <Note xml:space="preserve"> <b>a</b> <![CDATA[<c>]]> </Note>
  <Extra xmlns="urn:extra"><Inner xmlns=""><Leaf/></Inner></Extra>
</Order>
