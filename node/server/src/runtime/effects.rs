//! Does what an engine has decided, once that has committed.

use std::sync::Arc;
use std::time::Duration;

use fermata_engine::{Computation, Effect, InstanceId, Shipment};

use crate::cluster::Leader;
use crate::partition::Commits;
use crate::peer::Ship;
use crate::ports;
use crate::telemetry::EventLogger;

/// After the cluster has refused a shipment, as it does while its partition has no quorum.
const SHIP_RETRY: Duration = Duration::from_millis(100);

/// Returns when the engine has stopped, or a batch has not committed.
pub(super) async fn act_on(commits: Commits, leader: Arc<Leader>) {
    let mut log = EventLogger::default();
    let act = |effects: Vec<Effect>| {
        let mut deliveries = Vec::new();
        for effect in effects {
            match effect {
                Effect::Deliver(delivery) => deliveries.push(delivery),
                Effect::Unstage(place) => ports::discard_staged(&leader, place),
                Effect::Reply(message, reply) => leader.callers.tell(message, &reply),
                Effect::Ship(shipment) => leader.spawn(ship(leader.clone(), shipment)),
                Effect::Compute(instance, work) => {
                    leader.spawn(compute(leader.clone(), instance, work));
                }
                Effect::Notice(notice) => log.tell(&notice),
                Effect::Span(span) => leader.cluster.spans.add(leader.partition, *span),
                // Whoever needs it watches `leader.catalog`.
                Effect::Catalog(_) => {}
            }
        }
        ports::deliver(&leader, deliveries);
    };
    commits.release(&leader, |latency| leader.cluster.metrics.commits.record(latency), act).await;
}

async fn compute(leader: Arc<Leader>, instance: InstanceId, work: Computation) {
    let mut result =
        leader.cluster.admission.work_apart(work.may_take_long, work.bytes, || work.run()).await;
    leader.tell_after(std::mem::take(&mut result.chunks), move |engine| {
        engine.computed(instance, result)
    });
}

/// Carries signals to another partition, however long that takes.
async fn ship(leader: Arc<Leader>, Shipment { to, signals }: Shipment) {
    loop {
        match leader.cluster.call(to, Ship { signals: signals.clone() }).await {
            Ok(cursor) => return leader.confirm(to, cursor),
            Err(_) => leader.cut_off(to),
        }
        tokio::time::sleep(SHIP_RETRY).await;
    }
}
