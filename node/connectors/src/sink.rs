//! What a send transport implements, and what the server lends it.
//!
//! The server applies the port's map, `concurrency` and `timeout`, forms batches, and gives the
//! outcomes to the engine, which retries, falls back and suspends.

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use fermata_engine::{Delivery, DeliveryId, Failure, FailureKind, Outcome};
use fermata_language::{Dispatch, Limits, Message, Secrets, SendEndpoint, Target, format_duration};
use jiff::SignedDuration;
use tokio::time::timeout;

use crate::own_files::NodeFiles;
use crate::probe::Probe;

/// The compiled options of a send port, which can deliver its messages.
#[async_trait]
pub trait Sink: Target + 'static {
    /// Makes one attempt for each message, and returns the outcomes in the same order. The batch
    /// is never empty, and no message in it has to follow another.
    ///
    /// When the port's `timeout` is up, the server drops this future and counts every outcome as
    /// unknown, unless the sink has called [`Host::take_over_timeout`].
    async fn send(&self, batch: &[Outgoing], host: &dyn Host) -> Vec<Outcome>;

    /// The most messages in a batch. All of them wait for the slowest, so it is 1 unless they can
    /// share some work.
    fn batch_max(&self) -> usize {
        1
    }

    /// Whether it can finish what an earlier attempt has [staged](Host::mark_staged) at this place.
    /// If not, the server [recalls](crate::recall) that first.
    fn resumes_staged(&self, _place: &str) -> bool {
        false
    }

    /// Reaches the partner without sending a message, and says what it has found to work.
    async fn probe(&self, _: &mut Probe<'_>) -> Result<String, String> {
        Ok(NOTHING_TO_PROBE.into())
    }
}

pub const NOTHING_TO_PROBE: &str = "it connects to nothing";

pub struct Outgoing {
    pub delivery: Delivery,
    /// After the port's map.
    pub message: Message,
}

/// The node that leads the partition of a batch.
#[async_trait]
pub trait Host: Send + Sync {
    fn limits(&self) -> &Limits;

    /// For one attempt. It remembers what it has read, so as to hide that in a partner's answer.
    fn secrets(&self) -> Secrets<'_>;

    fn files(&self) -> &Arc<NodeFiles>;

    /// The name of this node's `--files`, which is the same on the nodes that share the folder.
    fn volume(&self) -> &str;

    fn term(&self) -> Term;

    /// Keeps the server from cancelling this batch, because the sink knows part of the outcome or
    /// starts work that cannot be cancelled. It must then limit its own waits with a [`Deadline`].
    fn take_over_timeout(&self);

    /// Commits where a delivery has been staged, or with `None` that it no longer is. A later
    /// attempt gets it as [`Delivery::staged`]. Returns whether the delivery is still wanted.
    async fn mark_staged(&self, id: &DeliveryId, place: Option<String>) -> Result<bool, Failure>;

    /// What is committed for the deliveries with these [tokens](DeliveryId::token).
    async fn staged(&self, tokens: Vec<String>) -> Result<Vec<Option<String>>, Failure>;

    /// Whether each of the deliveries with these tokens may yet be attempted.
    async fn are_pending(&self, tokens: Vec<String>) -> Result<Vec<bool>, Failure>;

    /// Has the port show why an attempt goes on past its `timeout`.
    fn report_overdue(&self, id: &DeliveryId, reason: String);
}

/// One leadership of one partition. A later leader has a higher `number`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub cluster: u64,
    pub partition: u32,
    pub number: u64,
}

/// The port's `timeout` for one attempt.
#[derive(Clone, Copy)]
pub struct Deadline {
    allowed: SignedDuration,
    started: Instant,
}

impl Deadline {
    pub fn start(delivery: &Delivery) -> Self {
        Self { allowed: delivery.transport().timeout, started: Instant::now() }
    }

    /// Cancels `work` when the time is up.
    pub async fn limit<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let left = self.allowed.unsigned_abs().saturating_sub(self.started.elapsed());
        timeout(left, work).await.map_err(|_| Failure::timed_out(self.allowed))
    }
}

/// The failure of an attempt whose message has certainly not arrived.
pub(crate) fn transient(reason: impl ToString) -> Failure {
    Failure::new(FailureKind::Transient, reason)
}

/// The outcome of an attempt that gets no response, with its secrets hidden.
pub(crate) fn outcome(detail: Result<String, Failure>, secrets: &Secrets<'_>) -> Outcome {
    match detail {
        Ok(detail) => Outcome::delivered(detail),
        Err(mut failure) => {
            failure.reason = secrets.hide(&failure.reason);
            Outcome::Failed(failure)
        }
    }
}

pub(crate) fn withdrawn() -> Failure {
    Failure::permanent("the delivery has been withdrawn")
}

/// Limits work during which the message cannot have arrived, such as connecting.
pub(crate) async fn before_sending<T>(
    deadline: Deadline,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    deadline.limit(work).await.map_err(|late| transient(late.reason))?
}

/// Waits for work that cannot be cancelled, and has the port show it if that outlasts the `timeout`.
pub async fn past_timeout<T>(
    host: &dyn Host,
    delivery: &Delivery,
    doing: &str,
    work: impl Future<Output = T>,
) -> T {
    let (mut work, deadline) = (pin!(work), Deadline::start(delivery));
    if let Ok(result) = deadline.limit(&mut work).await {
        return result;
    }
    let allowed = format_duration(deadline.allowed);
    let reason = format!("{doing} has taken over {allowed}; it may yet appear, so the port waits");
    host.report_overdue(&delivery.id, reason);
    work.await
}

/// Makes the [`Dispatch`] of an endpoint whose messages go to `sink`.
pub fn to(sink: impl Sink) -> Dispatch {
    let sink: Arc<dyn Sink> = Arc::new(sink);
    Dispatch::Pushed { target: sink.clone(), sink: Box::new(sink) }
}

/// The sink that was given to [`to`].
pub fn of(endpoint: &SendEndpoint) -> Option<&dyn Sink> {
    let Dispatch::Pushed { sink, .. } = &endpoint.dispatch else { return None };
    sink.downcast_ref::<Arc<dyn Sink>>().map(Arc::as_ref)
}
