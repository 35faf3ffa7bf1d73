//! The ports' transports: what brings messages in from outside, and takes them out.

mod file;
mod http;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use fermata_engine::{Delivery, Failure, Outcome, PortId, Setback};
use fermata_language::SendTransport;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub(crate) use self::file::{Inboxes, Sweeps, Volume};
use crate::partition::Leader;

/// Reading or making a document of up to this size takes less time than changing threads.
const INLINE_BYTES_MAX: usize = 32 << 10;

/// Does work that grows with `bytes` so that it holds up no other task.
pub(crate) fn sized<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes <= INLINE_BYTES_MAX { work() } else { tokio::task::block_in_place(work) }
}

/// Holds each port, or its backup, to its `concurrency` over all the partitions that a node leads.
#[derive(Default)]
pub(crate) struct Outlets(Mutex<HashMap<(PortId, bool, NonZeroU32), Arc<Semaphore>>>);

impl Outlets {
    fn of(&self, delivery: &Delivery) -> Arc<Semaphore> {
        let (id, concurrency) = (&delivery.id, delivery.port().concurrency);
        let outlet = || Arc::new(Semaphore::new(concurrency.get() as usize));
        self.0
            .lock()
            .entry((id.port().clone(), id.is_on_backup(), concurrency))
            .or_insert_with(outlet)
            .clone()
    }
}

/// Makes one attempt, and reports it to the engine.
pub(crate) async fn deliver(leader: Arc<Leader>, delivery: Delivery) {
    let _place = leader.cluster.outlets.of(&delivery).acquire_owned().await;
    let timeout = delivery.carrier().timeout;
    let attempt = tokio::time::timeout(timeout.unsigned_abs(), attempt(&leader, &delivery)).await;
    let outcome = attempt
        .unwrap_or_else(|_| Err(Failure::timed_out(timeout)))
        .unwrap_or_else(Outcome::Failed);
    drop(leader.call(move |engine| engine.settle(&delivery.id, outcome)));
}

async fn attempt(leader: &Leader, delivery: &Delivery) -> Result<Outcome, Failure> {
    let limits = &leader.cluster.limits;
    let message = sized(delivery.size(), || delivery.outgoing(limits))?;
    let detail = match &delivery.carrier().transport {
        SendTransport::Http(target) => return http::send(delivery, &message, target, limits).await,
        SendTransport::File(target) => file::send(leader, delivery, &message, target).await?,
        SendTransport::Worker => {
            return Err(Failure::new(Setback::Passing, "no worker is connected"));
        }
        SendTransport::Discard => "nowhere".into(),
    };
    Ok(Outcome::Delivered { detail, response: None })
}
