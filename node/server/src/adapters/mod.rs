//! The ports' transports: what brings messages in from outside, and takes them out.

mod file;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use fermata_engine::{Catalog, Delivery, Outcome, PortId};
use fermata_language::{Limits, ReceiveTransport, SendTransport, format_duration};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::file::Watch;
use crate::partition::Partition;

pub(crate) struct Adapters {
    partition: Partition,
    /// The root of all file ports. It is absolute.
    files: PathBuf,
    limits: Limits,
    stopping: CancellationToken,
    tasks: TaskTracker,
    /// One for each port that has been a file receive port since the node started.
    watches: Mutex<HashMap<PortId, Watch>>,
}

/// Why an attempt to deliver did not succeed.
struct Failure {
    reason: String,
    is_retryable: bool,
}

impl Failure {
    fn retryable(reason: impl ToString) -> Self {
        Self { reason: reason.to_string(), is_retryable: true }
    }

    fn permanent(reason: impl ToString) -> Self {
        Self { reason: reason.to_string(), is_retryable: false }
    }
}

impl Adapters {
    pub(crate) fn new(
        partition: Partition,
        files: PathBuf,
        limits: Limits,
        stopping: CancellationToken,
    ) -> Arc<Self> {
        let (tasks, watches) = (TaskTracker::new(), Mutex::default());
        Arc::new(Self { partition, files, limits, stopping, tasks, watches })
    }

    /// Makes one attempt in the background, and reports it to the engine.
    pub(crate) fn deliver(self: &Arc<Self>, delivery: Delivery) {
        // It stays in its queue, where the next start finds it.
        if self.stopping.is_cancelled() {
            return;
        }
        let adapters = self.clone();
        self.tasks.spawn(async move {
            let outcome = match adapters.attempt(&delivery).await {
                Ok(detail) => Outcome::Delivered { detail },
                Err(Failure { reason, is_retryable }) => Outcome::Failed { reason, is_retryable },
            };
            let id = delivery.id;
            adapters.partition.call(move |engine| engine.settle(&id, outcome)).await.ok();
        });
    }

    async fn attempt(&self, delivery: &Delivery) -> Result<String, Failure> {
        let port = delivery.port();
        let attempt = match &port.transport {
            SendTransport::File(target) => file::send(self, delivery, target),
        };
        tokio::time::timeout(port.timeout.unsigned_abs(), attempt).await.unwrap_or_else(|_| {
            Err(Failure::retryable(format!("it took over {}", format_duration(port.timeout))))
        })
    }

    /// Starts to watch the folders of new file receive ports. A watch follows its port's changes.
    pub(crate) fn watch_ports(self: &Arc<Self>, catalog: &Catalog) {
        let mut watches = self.watches.lock();
        for application in catalog.applications().map(|version| &version.application) {
            for port in application.receive_ports.values() {
                if matches!(port.transport, ReceiveTransport::File(_)) {
                    let id = PortId::new(application.name.clone(), port.name.clone());
                    watches.entry(id.clone()).or_insert_with(|| Watch::start(self, id));
                }
            }
        }
    }

    /// Whether every file receive port, when it next looks, finds nothing to take.
    pub(crate) async fn folders_are_empty(&self) -> Result<bool, String> {
        let watches: Vec<_> = self.watches.lock().values().cloned().collect();
        let looks = futures::future::try_join_all(watches.into_iter().map(Watch::next_look));
        Ok(looks.await?.into_iter().all(|is_empty| is_empty))
    }

    /// Waits for the work in flight, once the node is stopping.
    pub(crate) async fn finish(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }
}
