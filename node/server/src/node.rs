//! Starts a node's parts, and stops them in the order that loses nothing.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use fermata_engine::Effect;
use fermata_storage::{DataFolder, Options, Replica};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::adapters::Adapters;
use crate::api::{self, Api, Callers};
use crate::partition::{Partition, Running};
use crate::telemetry::{Metrics, Narrator};
use crate::{Config, NodeError};

/// How long a shutdown waits for requests and deliveries. What it cuts short is made again.
const GRACE: Duration = Duration::from_secs(10);

pub struct Node {
    address: SocketAddr,
    replica: Replica,
    partition: Running,
    adapters: Arc<Adapters>,
    server: JoinHandle<()>,
    stopping: CancellationToken,
}

impl Node {
    /// Returns once the node has recovered its data, and takes requests.
    pub async fn start(config: Config) -> Result<Self, NodeError> {
        let files = std::fs::create_dir_all(&config.files)
            .and_then(|()| config.files.canonicalize())
            .map_err(|cause| NodeError::Files { path: config.files.clone(), cause })?;
        let folder = DataFolder::open(&config.data)?;
        let cannot_listen = |cause| NodeError::Listen { address: config.listen.clone(), cause };
        let listener = TcpListener::bind(&config.listen).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let replica = Replica::open(&folder, 0, Options::default()).await?;

        let (limits, stopping) = (config.language_limits(), CancellationToken::new());
        let metrics = Arc::new(Metrics::new());
        let (handle, idle) = Partition::new();
        let adapters = Adapters::new(handle.clone(), files, limits.clone(), stopping.clone());
        let callers = Arc::new(Callers::default());
        let act = {
            let (adapters, callers) = (adapters.clone(), callers.clone());
            let mut narrator = Narrator::default();
            move |effect| match effect {
                Effect::Deliver(delivery) => adapters.deliver(delivery),
                Effect::Reply(message, reply) => callers.tell(message, &reply),
                Effect::Catalog(catalog) => adapters.watch_ports(&catalog),
                Effect::Notice(notice) => narrator.tell(&notice),
            }
        };
        let leadership = replica.lead().await?;
        let partition = idle.run(leadership, config.engine_limits(), metrics.clone(), act).await?;

        let api = Api::new(
            config.name,
            handle,
            adapters.clone(),
            limits,
            metrics,
            stopping.clone(),
            callers,
        );
        let server = tokio::spawn(api::serve(api, listener));
        info!(%address, "listening");
        Ok(Self { address, replica, partition, adapters, server, stopping })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Runs until `stop` resolves or the disk fails, and then shuts down.
    pub async fn run_until(mut self, stop: impl Future<Output = ()>) -> Result<(), NodeError> {
        let outcome = tokio::select! {
            biased;
            error = self.replica.failed() => Err(error.into()),
            error = self.partition.failed() => Err(error),
            () = stop => Ok(()),
        };
        self.stopping.cancel();
        let server = self.server.abort_handle();
        let in_flight = futures::future::join(self.server, self.adapters.finish());
        if outcome.is_ok() && tokio::time::timeout(GRACE, in_flight).await.is_err() {
            warn!("some requests or deliveries did not finish in time, and were cut short");
        }
        server.abort();
        self.partition.stop().await;
        self.replica.shutdown().await?;
        outcome.inspect(|()| info!("stopped"))
    }
}
