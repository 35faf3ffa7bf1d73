<?xml version="1.0" encoding="UTF-8"?>
<Document xmlns="urn:iso:std:iso:20022:tech:xsd:pain.001.001.03">
  <CstmrCdtTrfInitn>
    <GrpHdr>
      <MsgId>WEEK-3</MsgId>
      <CreDtTm>2030-01-14T09:00:00</CreDtTm>
      <NbOfTxs>2</NbOfTxs>
      <InitgPty><Nm>Example BV</Nm></InitgPty>
    </GrpHdr>
    <PmtInf>
      <PmtInfId>WEEK-3-1</PmtInfId>
      <PmtMtd>TRF</PmtMtd>
      <ReqdExctnDt>2030-01-15</ReqdExctnDt>
      <Dbtr><Nm>Example BV</Nm></Dbtr>
      <DbtrAcct><Id><IBAN>NL91ABNA0417164300</IBAN></Id></DbtrAcct>
      <DbtrAgt><FinInstnId/></DbtrAgt>
      <CdtTrfTxInf>
        <PmtId><EndToEndId>P-5</EndToEndId></PmtId>
        <Amt><InstdAmt Ccy="EUR">75.20</InstdAmt></Amt>
        <Cdtr><Nm>Müller GmbH</Nm></Cdtr>
        <CdtrAcct><Id><IBAN>DE89370400440532013000</IBAN></Id></CdtrAcct>
      </CdtTrfTxInf>
      <CdtTrfTxInf>
        <PmtId><EndToEndId>P-6</EndToEndId></PmtId>
        <Amt><InstdAmt Ccy="NOK">990.00</InstdAmt></Amt>
        <Cdtr><Nm>Berg AS</Nm></Cdtr>
        <CdtrAcct><Id><IBAN>NO9386011117947</IBAN></Id></CdtrAcct>
      </CdtTrfTxInf>
    </PmtInf>
  </CstmrCdtTrfInitn>
</Document>
