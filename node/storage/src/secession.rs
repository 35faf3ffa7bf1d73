//! Makes a replica the only member of its group, when the others are gone for good.

use openraft::storage::{RaftLogStorage, RaftLogStorageExt};
use openraft::{EntryPayload, Membership};

use crate::consensus::{Entry, LogId, Vote};
use crate::error::{Failure, IoContext, Result, StorageError};
use crate::log::index_after;
use crate::{DataFolder, Options, Seat, recovery};

impl DataFolder {
    /// The replica must not be open. All of its log will commit, since any of it may have been
    /// acknowledged.
    pub async fn secede(&self, seat: Seat, options: Options) -> Result<(), StorageError> {
        self.stand_alone(seat, options, true).await
    }

    /// Fails where [`secede`](Self::secede) would, and leaves the replica in its group.
    pub async fn check_secession(&self, seat: Seat, options: Options) -> Result<(), StorageError> {
        self.stand_alone(seat, options, false).await
    }

    async fn stand_alone(&self, seat: Seat, options: Options, is_real: bool) -> Result<()> {
        let path = self.replica(seat);
        // The log's files close with the runtime that has opened them.
        let secede = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
            runtime.cannot("start a runtime for", &path)?.block_on(async {
                let (mut log, state, _keeper) =
                    recovery::recover(&path, options, &Failure::default()).await?;
                let (marks, applied) = (log.marks(), state.progress().applied);
                let index = index_after(marks.last.max(applied));
                state.expect_writable(index)?;
                if !is_real {
                    return Ok(());
                }
                if let Some(applied) = applied.filter(|_| applied > marks.last) {
                    log.purge(applied.into()).await.cannot("write", &path)?;
                }
                let term = marks.vote.map_or(0, |vote| vote.term) + 1;
                log.save_vote(&Vote::new(term, seat.id)).await.cannot("write", &path)?;
                let alone = Membership::new_with_defaults(vec![[seat.id].into()], []);
                let log_id = LogId::new_term_index(term, index);
                let entry = Entry { log_id, payload: EntryPayload::Membership(alone) };
                log.blocking_append([entry]).await.map_err(StorageError::raft)
            })
        };
        tokio::task::spawn_blocking(secede).await.map_err(StorageError::raft)?
    }
}
