//! Lets out what each batch holds back, once it has committed.

use std::sync::Arc;
use std::time::Instant;

use fermata_engine::{Catalog, Effect};
use fermata_storage::Commit;
use tokio::sync::{mpsc, watch};

use super::{Answer, Command};
use crate::telemetry::Metrics;

pub(super) struct Batch {
    pub(super) commit: Commit,
    pub(super) proposed_at: Instant,
    pub(super) effects: Vec<Effect>,
    pub(super) answers: Vec<Answer>,
}

pub(super) struct Release {
    pub(super) commands: flume::Sender<Command>,
    pub(super) catalog: watch::Sender<Arc<Catalog>>,
    pub(super) metrics: Arc<Metrics>,
}

impl Release {
    pub(super) async fn run(
        self,
        mut batches: mpsc::UnboundedReceiver<Batch>,
        mut act: impl FnMut(Effect),
    ) {
        while let Some(Batch { commit, proposed_at, effects, answers }) = batches.recv().await {
            if commit.await.is_err() {
                // Every later batch builds on this one, so none of them may be answered either.
                self.commands.send(Command::Stop).ok();
                return;
            }
            self.commands.send(Command::Released).ok();
            self.metrics.committed(proposed_at.elapsed());
            // Effects go first, so that whoever hears of a deployment finds its ports open.
            for effect in effects {
                if let Effect::Catalog(catalog) = &effect {
                    self.catalog.send_replace(catalog.clone());
                }
                act(effect);
            }
            answers.into_iter().for_each(|answer| answer());
        }
    }
}
