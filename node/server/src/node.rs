//! Starts a node's parts, and stops them in the order that loses nothing.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tracing::{info, warn};

use crate::adapters::Inboxes;
use crate::api::Api;
use crate::cluster::{self, Steward};
use crate::{Config, NodeError};

/// How long a shutdown waits for requests, and for files that are being taken.
const GRACE: Duration = Duration::from_secs(10);

pub struct Node {
    address: SocketAddr,
    steward: Steward,
    api: JoinHandle<()>,
    inboxes: JoinHandle<()>,
    peers: Option<JoinHandle<()>>,
}

impl Node {
    /// Returns once the node has recovered its data. It takes requests when it has a quorum.
    pub async fn start(config: Config) -> Result<Self, NodeError> {
        let mut steward = Steward::new(config)?;
        let cluster = steward.cluster.clone();
        let (listener, address) = listen(&cluster.config.listen, "--listen").await?;
        let peers = match cluster.peer_listen() {
            Some(address) => Some(listen(&address, "--peer-listen").await?.0),
            None => None,
        };
        // Health and status are served while a long recovery runs.
        let inboxes = Inboxes::new(cluster.clone());
        let api = tokio::spawn(
            Api { cluster: cluster.clone(), inboxes: inboxes.clone() }.serve(listener),
        );
        steward.open().await?;
        let peers = peers.map(|listener| tokio::spawn(cluster::serve(cluster, listener)));
        info!(%address, "listening");
        Ok(Self { address, steward, api, inboxes: tokio::spawn(inboxes.run()), peers })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Runs until `stop` resolves or the disk fails, and then shuts down.
    pub async fn run_until(mut self, stop: impl Future<Output = ()>) -> Result<(), NodeError> {
        let (cluster, api) = (self.steward.cluster.clone(), self.api.abort_handle());
        // The partitions go on meanwhile, for the requests in flight and for the other nodes'.
        let stopped = async {
            stop.await;
            cluster.stopping.cancel();
            cluster.stir();
            let grace = if cluster.is_awake() { GRACE } else { Duration::ZERO };
            let in_flight = futures::future::join(self.api, self.inboxes);
            if tokio::time::timeout(grace, in_flight).await.is_err() && cluster.is_awake() {
                warn!("some requests did not finish in time, and were cut short");
            }
        };
        let outcome = self.steward.run_until(stopped).await;
        api.abort();
        self.peers.inspect(|peers| peers.abort());
        outcome.inspect(|()| info!("stopped"))
    }
}

async fn listen(address: &str, flag: &'static str) -> Result<(TcpListener, SocketAddr), NodeError> {
    let bound = TcpListener::bind(address).await.and_then(|it| Ok((it.local_addr()?, it)));
    let (bound, listener) =
        bound.map_err(|cause| NodeError::Listen { address: address.into(), flag, cause })?;
    Ok((listener, bound))
}
