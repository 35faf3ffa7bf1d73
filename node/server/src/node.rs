//! Starts a node's parts, and stops them in the order that loses nothing.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket, lookup_host};
use tokio::task::JoinHandle;
use tracing::{info, warn};

use crate::adapters::Inboxes;
use crate::api::Api;
use crate::cluster::{self, Steward};
use crate::{Config, NodeError};

/// How long a shutdown waits for requests, and for files that are being taken.
const GRACE: Duration = Duration::from_secs(10);
/// With the usual 128, a crowd of callers that connect at once would wait a second for a retry.
const BACKLOG: u32 = 4_096;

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
        // Each caller takes a file, and many systems start a process with room for only 1,024.
        let files = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).ok();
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
    let bind = async {
        let address = lookup_host(address).await?.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        io::Result::Ok((socket.local_addr()?, socket.listen(BACKLOG)?))
    };
    let bound = bind.await;
    let (bound, listener) =
        bound.map_err(|cause| NodeError::Listen { address: address.into(), flag, cause })?;
    Ok((listener, bound))
}
