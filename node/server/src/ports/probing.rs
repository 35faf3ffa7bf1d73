//! `fermata port test`: has a port's transports reach their partners from this node.

use std::time::Duration;

use fermata_connectors::probe::Probe;
use fermata_connectors::sink::{self, NOTHING_TO_PROBE};
use fermata_connectors::source;
use fermata_engine::{PortId, Rejection};
use fermata_proto::v1::{PortTest, TestPortResponse};
use tokio::time::timeout;

use crate::cluster::Cluster;
use crate::refusal::Refusal;

/// Longer than a transport waits for a connection, so that its own error comes first.
const PROBE_MAX: Duration = Duration::from_secs(20);

impl Cluster {
    pub(crate) async fn test_port(&self, port: &PortId) -> Result<TestPortResponse, Refusal> {
        let application = self.newest(&port.application).await?;
        let mut tests = Vec::new();
        if let Some(port) = application.receive_ports.get(&port.port) {
            let (endpoint, mut probe) = (&port.endpoint, self.probe());
            let found = in_time(source::of(endpoint).map(|it| it.probe(&mut probe))).await;
            tests.push(result((endpoint.transport, &endpoint.address), false, found, &probe));
        } else if let Some(port) = application.send_ports.get(&port.port) {
            let probes = port.endpoints().enumerate().map(async |(index, endpoint)| {
                let mut probe = self.probe();
                let found = in_time(sink::of(endpoint).map(|it| it.probe(&mut probe))).await;
                result((endpoint.transport, &endpoint.address), index > 0, found, &probe)
            });
            tests = futures::future::join_all(Vec::from_iter(probes)).await;
        } else {
            return Err(Rejection::NotFound(format!("there is no port {port}")).into());
        }
        Ok(TestPortResponse { node: self.config.name.clone(), tests })
    }

    fn probe(&self) -> Probe<'_> {
        Probe { secrets: self.secrets.reader(), limits: &self.limits, files: &self.files }
    }
}

type Found = Result<String, String>;

async fn in_time(probe: Option<impl Future<Output = Found>>) -> Found {
    let Some(probe) = probe else { return Ok(NOTHING_TO_PROBE.into()) };
    let late = |_| Err(format!("there was no answer in {}s", PROBE_MAX.as_secs()));
    timeout(PROBE_MAX, probe).await.unwrap_or_else(late)
}

fn result(
    (transport, address): (&str, &str),
    backup: bool,
    found: Found,
    probe: &Probe<'_>,
) -> PortTest {
    let (works, Ok(text) | Err(text)) = (found.is_ok(), found);
    let finding = probe.secrets.hide(&text);
    PortTest { transport: transport.into(), address: address.into(), backup, works, finding }
}
