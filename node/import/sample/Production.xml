<BindingInfo>
  <ModuleRefCollection>
    <ModuleRef Name="[Application:Orders]"/>
    <ModuleRef Name="Orders">
      <Services>
        <Service Name="Orders.Bill">
          <Ports>
            <Port Name="In">
              <ReceivePortRef Name="Orders"/>
            </Port>
            <Port Name="Out">
              <SendPortRef Name="Invoices"/>
            </Port>
          </Ports>
        </Service>
        <Service Name="Orders.Remind">
          <Ports>
            <Port Name="In">
              <ReceivePortRef Name="Overdue"/>
            </Port>
            <Port Name="Out">
              <SendPortRef Name="Invoices"/>
            </Port>
          </Ports>
        </Service>
      </Services>
    </ModuleRef>
  </ModuleRefCollection>
  <SendPortCollection>
    <SendPort Name="Invoices">
      <TransmitPipeline Name="Microsoft.BizTalk.DefaultPipelines.XMLTransmit"/>
      <PrimaryTransport>
        <Address>\\files\invoices\%MessageID%.xml</Address>
        <TransportType Name="FILE"/>
        <RetryCount>3</RetryCount>
        <RetryInterval>5</RetryInterval>
      </PrimaryTransport>
    </SendPort>
  </SendPortCollection>
  <ReceivePortCollection>
    <ReceivePort Name="Orders">
      <ReceiveLocations>
        <ReceiveLocation Name="Orders_FILE">
          <Address>\\files\orders\*.xml</Address>
          <ReceiveLocationTransportType Name="FILE"/>
          <ReceivePipeline Name="Microsoft.BizTalk.DefaultPipelines.XMLReceive"/>
        </ReceiveLocation>
      </ReceiveLocations>
    </ReceivePort>
    <ReceivePort Name="Overdue">
      <ReceiveLocations>
        <ReceiveLocation Name="Overdue_FILE">
          <Address>\\files\overdue\*.xml</Address>
          <ReceiveLocationTransportType Name="FILE"/>
          <ReceivePipeline Name="Microsoft.BizTalk.DefaultPipelines.XMLReceive"/>
        </ReceiveLocation>
      </ReceiveLocations>
    </ReceivePort>
  </ReceivePortCollection>
</BindingInfo>
