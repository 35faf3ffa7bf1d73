//! Releases the effects and answers of each batch, once it has committed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fermata_engine::{Catalog, Effect};
use fermata_storage::Commit;
use tokio::sync::{mpsc, watch};

use super::{Answer, Command, PartitionHandle};

pub(super) struct Batch {
    pub(super) commit: Commit,
    pub(super) proposed_at: Instant,
    pub(super) effects: Vec<Effect>,
    pub(super) answers: Vec<Answer>,
}

pub(crate) struct Commits {
    pub(super) sealed: mpsc::UnboundedReceiver<Batch>,
    pub(super) catalog: watch::Sender<Arc<Catalog>>,
}

impl Commits {
    /// Gives `committed` how long each batch took, and `act` its effects. Returns when the engine
    /// has stopped, or a batch has not committed.
    pub(crate) async fn release(
        mut self,
        handle: &PartitionHandle,
        committed: impl Fn(Duration),
        mut act: impl FnMut(Vec<Effect>),
    ) {
        while let Some(Batch { commit, proposed_at, effects, answers }) = self.sealed.recv().await {
            // Every later batch builds on this one, so none of them may be answered either.
            if commit.await.is_err() {
                return;
            }
            handle.commands.send(Command::Released).ok();
            committed(proposed_at.elapsed());
            // Effects go first, so that whoever hears of a deployment finds its ports open.
            for effect in &effects {
                if let Effect::Catalog(changed) = effect {
                    self.catalog.send_replace(changed.clone());
                }
            }
            act(effects);
            answers.into_iter().for_each(|answer| answer());
        }
    }
}
