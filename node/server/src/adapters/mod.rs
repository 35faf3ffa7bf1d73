//! The ports' transports: what brings messages in from outside, and takes them out.

mod file;
mod http;
mod worker;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use fermata_engine::{Delivery, Failure, Outcome, PortId};
use fermata_language::SendTransport;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::timeout;

pub(crate) use self::file::{Inboxes, Sweeps, Volume};
pub(crate) use self::worker::{Pool, Session};
use crate::admission::Room;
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

/// Starts one attempt, whose outcome goes to the engine.
pub(crate) fn deliver(leader: &Arc<Leader>, delivery: Delivery) {
    let outlet = leader.cluster.outlets.of(&delivery);
    let is_light = delivery.port().map.is_none() && delivery.size() <= INLINE_BYTES_MAX;
    match outlet.clone().try_acquire_owned() {
        Ok(place) if is_light && matches!(delivery.carrier().transport, SendTransport::Worker) => {
            leader.pool.hand_out(leader, delivery, place);
        }
        _ => {
            let own = leader.clone();
            leader.spawn(async move {
                let place = outlet.acquire_owned().await.expect("it is never closed");
                attempt(&own, delivery, place).await;
            });
        }
    }
}

async fn attempt(leader: &Leader, delivery: Delivery, place: Room) {
    let (limits, carrier) = (&leader.cluster.limits, delivery.carrier());
    let outgoing = || sized(delivery.size(), || delivery.outgoing(limits));
    let delivered = |detail| Outcome::Delivered { detail, response: None };
    let sent = match &carrier.transport {
        SendTransport::Worker => return leader.pool.hand_out(leader, delivery, place),
        SendTransport::Discard => Ok(outgoing().map(|_| delivered("nowhere".into()))),
        SendTransport::Http(target) => {
            let send = async { http::send(&delivery, &outgoing()?, target, limits).await };
            timeout(carrier.timeout.unsigned_abs(), send).await
        }
        SendTransport::File(target) => {
            let send =
                async { file::send(leader, &delivery, &outgoing()?, target).await.map(delivered) };
            timeout(carrier.timeout.unsigned_abs(), send).await
        }
    };
    let outcome = sent
        .unwrap_or_else(|_| Err(Failure::timed_out(carrier.timeout)))
        .unwrap_or_else(Outcome::Failed);
    leader.tell(move |engine| drop(engine.settle(&delivery.id, outcome)));
}
