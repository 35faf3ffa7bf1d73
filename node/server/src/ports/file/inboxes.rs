//! Keeps a watcher running for each file receive port.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fermata_engine::PortId;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;
use tracing::warn;

use super::OwnFiles;
use super::blocking;
use super::watch::{LastLook, Watcher};
use crate::cluster::Cluster;
use crate::peer::{AwaitFilePorts, FilePort, FilePorts};
use crate::refusal::{Kind, Refusal};
use crate::supervisor::keep_running;

const RETRY: Duration = Duration::from_millis(200);

pub(crate) struct Inboxes {
    pub(super) cluster: Arc<Cluster>,
    ports: Mutex<FilePorts>,
    /// One for each port that has been a file receive port since the node started.
    looks: Mutex<HashMap<PortId, watch::Sender<LastLook>>>,
    tasks: TaskTracker,
}

impl Inboxes {
    pub(crate) fn new(cluster: Arc<Cluster>) -> Arc<Self> {
        let (ports, looks, tasks) = Default::default();
        Arc::new(Self { cluster, ports, looks, tasks })
    }

    /// Returns once the node is stopping, and no file is being taken.
    pub(crate) async fn run(self: Arc<Self>) {
        let cluster = self.cluster.clone();
        if let Err(error) = blocking(move || OwnFiles::announce(&cluster)).await {
            warn!(cause = error.to_string(), "cannot tell other nodes which files are this one's");
        }
        let follow = async {
            loop {
                let known = self.ports.lock().clone();
                if self.refresh(Some(known)).await.is_err() {
                    tokio::time::sleep(RETRY).await;
                }
            }
        };
        self.cluster.stopping.run_until_cancelled(follow).await;
        self.tasks.close();
        self.tasks.wait().await;
    }

    async fn refresh(self: &Arc<Self>, known: Option<FilePorts>) -> Result<(), Refusal> {
        self.cluster.partitions().await?;
        let ports = self.cluster.call(0, AwaitFilePorts { known }).await?;
        self.ports.lock().clone_from(&ports);
        for FilePort { application, port, .. } in ports.ports {
            let port = PortId::new(application, port);
            self.looks.lock().entry(port.clone()).or_insert_with(|| {
                let (inboxes, look) = (self.clone(), watch::Sender::default());
                let (name, report) = (format!("port {port}"), look.clone());
                let start = move || Watcher::new(inboxes.clone(), port.clone()).run(report.clone());
                self.tasks.spawn(keep_running(name, start));
                look
            });
        }
        Ok(())
    }

    /// `None` while the port is stopped, or is not a file port.
    pub(super) fn definition(&self, id: &PortId) -> Option<FilePort> {
        let ports = self.ports.lock();
        ports
            .ports
            .iter()
            .find(|it| (&*it.application, &*it.port) == (&*id.application, &*id.port))
            .cloned()
    }

    /// Whether every port, when it next looks, finds nothing to take.
    pub(crate) async fn are_empty(self: &Arc<Self>) -> Result<bool, Refusal> {
        self.refresh(None).await?;
        let (now, looks) =
            (Instant::now(), Vec::from_iter(self.looks.lock().values().map(|it| it.subscribe())));
        for mut look in looks {
            let look =
                look.wait_for(|look| look.as_ref().is_some_and(|(began, _)| *began >= now)).await;
            let found =
                look.ok().and_then(|look| look.clone()).map_or(Ok(false), |(_, found)| found);
            if !found.map_err(|cause| Refusal::new(Kind::Conflict, "PortFailed", cause))? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
