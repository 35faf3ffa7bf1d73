//! The ports' transports: what brings messages in from outside, and takes them out.

mod file;
mod http;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use fermata_engine::{Catalog, Delivery, Engine, Failure, Outcome, PortId, Setback};
use fermata_language::{Limits, ReceiveTransport, SendTransport};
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

/// Reading or making a document of up to this size takes less time than changing threads.
const INLINE_BYTES_MAX: usize = 32 << 10;

/// Does work that grows with `bytes` so that it holds up no other task.
pub(crate) fn sized<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes <= INLINE_BYTES_MAX { work() } else { tokio::task::block_in_place(work) }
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
        let adapters = self.clone();
        self.tasks.spawn(async move {
            let timeout = delivery.carrier().timeout;
            let attempt =
                tokio::time::timeout(timeout.unsigned_abs(), adapters.attempt(&delivery)).await;
            let outcome = attempt
                .unwrap_or_else(|_| Err(Failure::timed_out(timeout)))
                .unwrap_or_else(Outcome::Failed);
            let id = delivery.id;
            adapters.partition.call(move |engine| engine.settle(&id, outcome)).await.ok();
        });
    }

    async fn attempt(&self, delivery: &Delivery) -> Result<Outcome, Failure> {
        let message = sized(delivery.size(), || delivery.outgoing(&self.limits))?;
        let detail = match &delivery.carrier().transport {
            SendTransport::Http(target) => {
                return http::send(delivery, &message, target, &self.limits).await;
            }
            SendTransport::File(target) => file::send(self, delivery, &message, target).await?,
            SendTransport::Worker => {
                return Err(Failure::new(Setback::Passing, "no worker is connected"));
            }
            SendTransport::Discard => "nowhere".into(),
        };
        Ok(Outcome::Delivered { detail, response: None })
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
        self.partition.call(Engine::drain).await.ok();
        self.tasks.close();
        self.tasks.wait().await;
    }
}
