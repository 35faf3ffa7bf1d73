//! The ports' transports: what brings messages in from outside, and takes them out.

pub(crate) mod content;
mod file;
mod http;
mod worker;
pub(crate) mod xslt;

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use fermata_engine::{Delivery, Failure, InstanceId, Outcome, PortId};
use fermata_language::{Message, SendTransport, Transformation};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub use self::file::is_temporary;
pub(crate) use self::file::{Inboxes, OwnFiles, Volume, unstage};
pub(crate) use self::worker::{Pool, Session};
use crate::admission::{INLINE_BYTES_MAX, Room};
use crate::cluster::Leader;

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
    let outlet = leader.cluster.state::<Outlets>().of(&delivery);
    let is_light = delivery.port().map.is_none()
        && delivery.size() <= INLINE_BYTES_MAX
        && delivery.staged.is_none();
    match outlet.clone().try_acquire_owned() {
        Ok(place) if is_light && matches!(delivery.carrier().transport, SendTransport::Worker) => {
            let message = delivery.outgoing(xslt::transform, &leader.cluster.limits);
            leader.state::<Pool>().hand_out(leader, delivery, message, place);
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

async fn attempt(leader: &Arc<Leader>, delivery: Delivery, place: Room) {
    let (limits, carrier) = (&leader.cluster.limits, delivery.carrier());
    let settle = |id, outcome| leader.tell(move |engine| drop(engine.settle(&id, outcome)));
    if !matches!(carrier.transport, SendTransport::File(_))
        && let Some(outcome) = file::recall(leader, &delivery).await
    {
        return settle(delivery.id, outcome);
    }
    let message = outgoing(leader, &delivery).await;
    let delivered = |detail| Outcome::Delivered { detail, response: None };
    let sent = match &carrier.transport {
        SendTransport::Worker => {
            return leader.state::<Pool>().hand_out(leader, delivery, message, place);
        }
        SendTransport::Discard => message.map(|_| delivered("nowhere".into())),
        SendTransport::Http(target) => {
            async { http::send(&delivery, &message?, target, limits).await }.await
        }
        SendTransport::File(target) => Ok(file::send(leader, &delivery, message, target).await),
    };
    let outcome = sent.unwrap_or_else(Outcome::Failed);
    settle(delivery.id, outcome);
}

async fn outgoing(leader: &Leader, delivery: &Delivery) -> Result<Message, Failure> {
    let map = || delivery.outgoing(xslt::transform, &leader.cluster.limits);
    let stylesheet = delivery.version.application.stylesheet(delivery.port().map.as_ref());
    leader.cluster.admission.work(stylesheet.is_some(), delivery.size(), map).await
}

/// Runs an instance's XSLT map, whose result goes to the engine.
pub(crate) async fn transform(leader: Arc<Leader>, instance: InstanceId, work: Transformation) {
    let run = || work.run(xslt::transform, &leader.cluster.limits);
    let result = leader.cluster.admission.with_xslt(run).await;
    leader.tell(move |engine| engine.transformed(instance, result));
}
