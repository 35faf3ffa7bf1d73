//! Lets out what each batch holds back, once it has committed.

use std::sync::Arc;
use std::time::Instant;

use fermata_engine::{Catalog, Effect};
use fermata_storage::Commit;
use tokio::sync::{mpsc, watch};

use super::{Answer, Command, Leader};
use crate::adapters;
use crate::telemetry::Narrator;

pub(super) struct Batch {
    pub(super) commit: Commit,
    pub(super) proposed_at: Instant,
    pub(super) effects: Vec<Effect>,
    pub(super) answers: Vec<Answer>,
}

/// Returns when the runner has stopped, or a batch has not committed.
pub(super) async fn release(
    leader: Arc<Leader>,
    catalog: watch::Sender<Arc<Catalog>>,
    mut batches: mpsc::UnboundedReceiver<Batch>,
) {
    let mut narrator = Narrator::default();
    while let Some(Batch { commit, proposed_at, effects, answers }) = batches.recv().await {
        // Every later batch builds on this one, so none of them may be answered either.
        if commit.await.is_err() {
            return;
        }
        leader.commands.send(Command::Released).ok();
        leader.cluster.metrics.committed(proposed_at.elapsed());
        // Effects go first, so that whoever hears of a deployment finds its ports open.
        for effect in effects {
            match effect {
                Effect::Deliver(delivery) => adapters::deliver(&leader, delivery),
                Effect::Unstage(place) => adapters::unstage(&leader, place),
                Effect::Reply(message, reply) => leader.callers.tell(message, &reply),
                Effect::Ship(shipment) => leader.spawn(leader.clone().ship(shipment)),
                Effect::Transform(instance, work) => {
                    leader.spawn(adapters::transform(leader.clone(), instance, work));
                }
                Effect::Catalog(changed) => drop(catalog.send_replace(changed)),
                Effect::Notice(notice) => narrator.tell(&notice),
                Effect::Span(span) => leader.cluster.spans.add(leader.partition, *span),
            }
        }
        answers.into_iter().for_each(|answer| answer());
    }
}
