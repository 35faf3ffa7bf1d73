//! A partition that this node leads: its engine on a thread of its own, over the replicated log.
//!
//! ```text
//! Leader::call ─▶ runner: commands and turns, sealed as one batch ─▶ log
//!       ▲                                                            │
//!       └───────── release: effects, then answers, batch by batch ◀──┘
//! ```
//!
//! Invariant: an answer or an effect leaves only when its batch has committed. That goes for an
//! answer that only reads too, since what it read may not have been committed yet.

mod callers;
mod host;
mod release;
mod runner;
mod shipping;
mod store;

use std::sync::{Arc, mpsc};
use std::time::Duration;

use fermata_engine::{Catalog, Engine, Fence, PortId, Rejection, Subject};
use fermata_language::MessageId;
use fermata_storage::Leadership;
use tokio::sync::{oneshot, watch};

use self::callers::Callers;
pub(crate) use self::callers::Waiting;
pub(crate) use self::host::Host;
use self::shipping::Progress;
use crate::adapters::{Pool, Sweeps};
use crate::backup::{Cuts, Restoring};
use crate::calls::Leases;
use crate::cluster::Cluster;
use crate::refusal::Refusal;
use crate::telemetry::Refusals;

const SPLIT_POLL_MAX: Duration = Duration::from_millis(100);

/// Runs on the partition's thread.
type Job = Box<dyn FnOnce(&mut Engine) -> Answer + Send>;
/// Runs after the commit.
type Answer = Box<dyn FnOnce() + Send>;

enum Command {
    Run(Job),
    /// A job that starts no work, and so runs even while a deployment holds the partition.
    Control(Job),
    /// A batch has committed, so there is room for another.
    Released,
    Stop,
}

/// The way to a partition's engine, for as long as one leadership lasts.
pub(crate) struct Leader {
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) partition: u32,
    pub(crate) leadership: Leadership,
    /// The applications as of the last commit. It closes when the engine stops.
    pub(crate) catalog: watch::Receiver<Arc<Catalog>>,
    pub(crate) callers: Arc<Callers>,
    pub(crate) leases: Leases,
    pub(crate) sweeps: Sweeps,
    pub(crate) pool: Pool,
    pub(crate) refusals: Refusals,
    pub(crate) cuts: Cuts,
    /// Taken for the whole of a deployment or an undeployment.
    pub(crate) deployments: tokio::sync::Mutex<()>,
    pub(crate) restoring: Restoring,
    /// Its callers bound it: the node admits only so many requests, and a port so many attempts.
    commands: mpsc::Sender<Command>,
    /// One for each partition.
    shipped: watch::Sender<Vec<Progress>>,
}

impl Leader {
    /// Runs `command` on the engine, and returns its result once that is durable. The command is on
    /// its way at once, and dropping the future does not withdraw it.
    pub(crate) fn call<T: Send + 'static, F: FnOnce(&mut Engine) -> T + Send + 'static>(
        &self,
        command: F,
    ) -> impl Future<Output = Result<T, Refusal>> + use<T, F> {
        self.submit(Command::Run, command)
    }

    /// The same, of a command that does not wait for the end of [a hold](Engine::hold).
    pub(crate) fn control<T: Send + 'static, F: FnOnce(&mut Engine) -> T + Send + 'static>(
        &self,
        command: F,
    ) -> impl Future<Output = Result<T, Refusal>> + use<T, F> {
        self.submit(Command::Control, command)
    }

    fn submit<T: Send + 'static, F: FnOnce(&mut Engine) -> T + Send + 'static>(
        &self,
        kind: fn(Job) -> Command,
        command: F,
    ) -> impl Future<Output = Result<T, Refusal>> + use<T, F> {
        let (answer, answered) = oneshot::channel();
        let job = move |engine: &mut Engine| -> Answer {
            let result = command(engine);
            Box::new(move || drop(answer.send(result)))
        };
        let sent = self.commands.send(kind(Box::new(job))).map_err(|_| Refusal::not_leader());
        async { sent.map(|()| answered)?.await.map_err(|_| Refusal::interrupted()) }
    }

    /// Runs a command whose commit nobody waits for.
    pub(crate) fn tell(&self, command: impl FnOnce(&mut Engine) + Send + 'static) {
        let job = move |engine: &mut Engine| -> Answer {
            command(engine);
            Box::new(|| ())
        };
        self.commands.send(Command::Run(Box::new(job))).ok();
    }

    /// Like [`Self::call`], for an operator's command, of which only so many may wait.
    pub(crate) async fn command<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Engine) -> Result<T, Rejection> + Send + 'static,
    ) -> Result<T, Refusal> {
        // It stays taken until the commit, even if the caller has gone away.
        let (room, restoring) = (self.cluster.admission.commands.take(0)?, self.restoring.clone());
        let run =
            move |engine: &mut Engine| (restoring.expect_not().map(|()| command(engine)), room);
        let (result, _room) = self.call(run).await?;
        Ok(result??)
    }

    /// The same, and records it in the audit.
    pub(crate) async fn act<T: Send + 'static>(
        &self,
        by: String,
        action: &'static str,
        subject: Subject,
        command: impl FnOnce(&mut Engine) -> Result<T, Rejection> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.command(move |engine| engine.audited(by, action, subject, command)).await
    }

    /// Runs an operator's command, and then waits until the other partitions have taken what it has
    /// told them.
    pub(crate) async fn spread<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Engine) -> Result<T, Rejection> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (result, fence): (T, Fence) =
            self.command(|engine| Ok((command(engine)?, engine.fence()))).await?;
        self.pass(&fence).await.map(|()| result)
    }

    /// Waits until a port has split its batches up to `last`, and every partition has their items.
    pub(crate) async fn await_items(&self, port: &PortId, last: MessageId) -> Result<(), Refusal> {
        let mut pause = Duration::from_millis(1);
        loop {
            let port = port.clone();
            let look = move |it: &mut Engine| (!it.is_splitting(&port, last)).then(|| it.fence());
            if let Some(fence) = self.call(look).await? {
                return self.pass(&fence).await;
            }
            tokio::time::sleep(pause).await;
            pause = SPLIT_POLL_MAX.min(2 * pause);
        }
    }

    /// Runs a task that is pointless once this node no longer leads.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let leadership = self.leadership.clone();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = task => {}
                () = leadership.ended() => {}
            }
        });
    }
}
