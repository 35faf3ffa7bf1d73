<?xml version="1.0"?>
<Invoice xmlns="urn:invoice" xmlns:b="urn:basic" id=" A-1 " xml:lang="nb">
  <b:ID>  0042 </b:ID>
  <b:IssueDate>2025-01-31</b:IssueDate>
  <DueDate>2025-03-02+01:00</DueDate>
  <Terms>P30D</Terms>
  <Paid>0</Paid>
  <Note/>
  <Beløp>1,5</Beløp>
  <Buyer><Name>Åse &amp; Co</Name></Buyer>
  <Line n="1"><Item>bolt</Item><Quantity>9</Quantity><Amount currency="EUR">100.10</Amount></Line>
  <Line n="2"><Item>nut</Item><Quantity>10</Quantity><Amount currency="EUR">+.20</Amount></Line>
  <Line n="3"><Item>axle</Item><Quantity>7</Quantity><Amount currency="NOK">-0.05</Amount></Line>
</Invoice>
