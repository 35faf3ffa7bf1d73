//! openraft's state machine, implemented over the applied state.

use std::io;
use std::sync::Arc;

use futures::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftSnapshotBuilder, RaftStateMachine};
use openraft::type_config::alias::StoredMembershipOf;

use crate::consensus::{Image, LogId, Snapshot, SnapshotMeta, Types};
use crate::state::State;

#[derive(Clone)]
pub(crate) struct Machine(pub Arc<State>);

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
