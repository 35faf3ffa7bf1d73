//! openraft's state machine: what a committed entry does to the applied state.
//!
//! Whether a batch is void depends only on the log before it, so all replicas agree.

use std::io;
use std::sync::Arc;

use futures::{Stream, TryStreamExt};
use openraft::EntryPayload;
use openraft::storage::{EntryResponder, RaftSnapshotBuilder, RaftStateMachine};
use openraft::type_config::alias::StoredMembershipOf;

use crate::consensus::{Entry, Image, LogId, Outcome, SharedBatch, Snapshot, SnapshotMeta, Types};
use crate::layer::Layer;
use crate::records::Progress;
use crate::state::State;

/// What an entry adds to the log's size beyond its batch. It is more than the framing on disk
/// because the log also indexes each entry in memory, until a snapshot lets it go.
const ENTRY_OVERHEAD_BYTES: u64 = 512;

#[derive(Clone)]
pub(crate) struct Machine(pub Arc<State>);

/// `is_done` says which keys have the entry already.
pub(crate) fn apply(
    entry: &Entry,
    gathered: &mut Layer,
    progress: &mut Progress,
    is_done: impl Fn(&[u8]) -> bool,
) -> Outcome {
    progress.applied = Some(entry.log_id.into());
    progress.log_bytes += ENTRY_OVERHEAD_BYTES;
    match &entry.payload {
        EntryPayload::Blank => {}
        EntryPayload::Membership(membership) => {
            progress.membership = membership.into();
            progress.membership_at = progress.applied;
        }
        EntryPayload::Normal(SharedBatch { batch, encoded }) => {
            let batch_bytes = encoded.len();
            progress.log_bytes += batch_bytes as u64;
            if batch.predecessor != progress.last_batch {
                return Outcome::Void;
            }
            progress.last_batch = batch.name;
            gathered.absorb(batch.writes.iter().filter(|write| !is_done(&write.key)), batch_bytes);
        }
    }
    Outcome::Applied
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Image;
    type SnapshotBuilder = Machine;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembershipOf<Types>)> {
        let meta = self.0.progress().into_meta();
        Ok((meta.last_log_id, meta.last_membership))
    }

    async fn apply<Entries>(&mut self, mut entries: Entries) -> io::Result<()>
    where
        Entries: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let outcome = self.0.apply(&entry).await;
            if let Some(responder) = responder {
                responder.send(outcome);
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Machine {
        self.clone()
    }

    async fn install_snapshot(&mut self, _: &SnapshotMeta, image: Image) -> io::Result<()> {
        self.0.install_snapshot(image).await.map_err(io::Error::other)
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        let Some((progress, image)) = self.0.open_snapshot().map_err(io::Error::other)? else {
            return Ok(None);
        };
        Ok(Some(Snapshot { meta: progress.into_meta(), snapshot: image }))
    }
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = Image;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        self.0.take_snapshot().await.map_err(io::Error::other)?;
        self.get_current_snapshot().await?.ok_or_else(|| io::Error::other("the snapshot is gone"))
    }
}
