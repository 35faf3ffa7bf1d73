//! A partition: its engine on a thread of its own, over the replicated log.
//!
//! ```text
//! Partition::call ─▶ runner: commands and turns, sealed as one batch ─▶ log
//!        ▲                                                              │
//!        └────────── release: effects, then answers, batch by batch ◀───┘
//! ```
//!
//! Invariant: an answer or an effect leaves only when its batch has committed. That goes for an
//! answer that only reads too, since what it read may not have been committed yet.

mod release;
mod runner;
mod store;

use std::sync::Arc;

use fermata_engine::{Catalog, Effect, Engine, Limits};
use fermata_storage::Leadership;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinHandle;

use self::release::Release;
use self::runner::Runner;
use crate::NodeError;
use crate::telemetry::Metrics;

/// Runs on the partition's thread.
type Job = Box<dyn FnOnce(&mut Engine) -> Answer + Send>;
/// Runs after the commit.
type Answer = Box<dyn FnOnce() + Send>;

enum Command {
    Run(Job),
    /// A batch has committed, so there is room for another.
    Released,
    Stop,
}

/// The partition did not answer. A command that meets this may or may not have taken effect.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the partition is not running on this node")]
pub(crate) struct Unavailable;

/// The way to a partition's engine.
#[derive(Clone)]
pub(crate) struct Partition {
    /// Its callers bound it: the API admits only so many requests, and a port so many attempts.
    commands: flume::Sender<Command>,
    catalog: watch::Receiver<Arc<Catalog>>,
}

impl Partition {
    pub(crate) fn new() -> (Self, Idle) {
        let (commands, queue) = flume::unbounded();
        let (publish, catalog) = watch::channel(Arc::default());
        let partition = Self { commands, catalog };
        (partition.clone(), Idle { partition, queue, catalog: publish })
    }

    /// The applications as of the last commit.
    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        self.catalog.borrow().clone()
    }

    /// Runs `command` on the engine, and returns its result once that is durable. Dropping the
    /// future does not withdraw the command.
    pub(crate) async fn call<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Engine) -> T + Send + 'static,
    ) -> Result<T, Unavailable> {
        let (answer, answered) = oneshot::channel();
        let job = move |engine: &mut Engine| -> Answer {
            let result = command(engine);
            Box::new(move || drop(answer.send(result)))
        };
        self.commands.send(Command::Run(Box::new(job))).map_err(|_| Unavailable)?;
        answered.await.map_err(|_| Unavailable)
    }
}

/// A partition whose engine has not been started.
pub(crate) struct Idle {
    partition: Partition,
    queue: flume::Receiver<Command>,
    catalog: watch::Sender<Arc<Catalog>>,
}

impl Idle {
    /// Starts the engine, and returns when `act` has been told of the deployed applications.
    pub(crate) async fn run(
        self,
        leadership: Leadership,
        limits: Limits,
        metrics: Arc<Metrics>,
        act: impl FnMut(Effect) + Send + 'static,
    ) -> Result<Running, NodeError> {
        let Self { partition, queue, catalog } = self;
        let commands = partition.commands.clone();
        let (batches, sealed) = mpsc::unbounded_channel();
        let (done, outcome) = oneshot::channel();
        std::thread::Builder::new()
            .name("partition-0".into())
            .stack_size(fermata_language::Limits::STACK_BYTES)
            .spawn(move || done.send(Runner::open(leadership, limits, queue, batches).run()))
            .map_err(|error| NodeError::Partition(error.to_string()))?;
        let release = Release { commands: commands.clone(), catalog, metrics };
        let release = tokio::spawn(release.run(sealed, act));
        let mut running = Running { commands, outcome, release };
        match partition.call(|_| ()).await {
            Ok(()) => Ok(running),
            Err(Unavailable) => Err(running.failed().await),
        }
    }
}

pub(crate) struct Running {
    commands: flume::Sender<Command>,
    outcome: oneshot::Receiver<Result<(), NodeError>>,
    release: JoinHandle<()>,
}

impl Running {
    /// Resolves if the engine's thread ends before it is told to.
    pub(crate) async fn failed(&mut self) -> NodeError {
        match (&mut self.outcome).await {
            Ok(Err(error)) => error,
            Ok(Ok(())) => NodeError::Partition("the log no longer commits".into()),
            Err(_) => NodeError::Partition("it panicked".into()),
        }
    }

    /// Commits what has been run, and answers it.
    pub(crate) async fn stop(self) {
        self.commands.send(Command::Stop).ok();
        self.release.await.ok();
    }
}
