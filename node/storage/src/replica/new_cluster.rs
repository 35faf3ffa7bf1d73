//! Forces a new cluster: makes a replica the only member of its group, when the others are gone
//! for good.

use std::path::{Path, PathBuf};

use openraft::storage::{RaftLogStorage, RaftLogStorageExt};
use openraft::{EntryPayload, Membership};

use super::recovery;
use crate::consensus::{Entry, LogId, Vote};
use crate::error::{Failure, IoContext, Result, StorageError};
use crate::log::{Log, index_after};
use crate::{DataFolder, Options, ReplicaId, records};

impl DataFolder {
    /// The replica must not be open. All of its log will commit, since any of it may have been
    /// acknowledged.
    pub async fn force_new_cluster(
        &self,
        replica: ReplicaId,
        options: Options,
    ) -> Result<(), StorageError> {
        with_writable_log(self.replica_path(replica), options, async move |log, applied, path| {
            let marks = log.marks();
            if let Some(applied) = applied.filter(|_| applied > marks.last) {
                log.purge(applied.into()).await.cannot("write", path)?;
            }
            let term = marks.vote.map_or(0, |vote| vote.term) + 1;
            log.save_vote(&Vote::new(term, replica.id)).await.cannot("write", path)?;
            let alone = Membership::new_with_defaults(vec![[replica.id].into()], []);
            let log_id = LogId::new_term_index(term, index_after(marks.last.max(applied)));
            let entry = Entry { log_id, payload: EntryPayload::Membership(alone) };
            log.blocking_append([entry]).await.map_err(StorageError::raft)
        })
        .await
    }

    /// Fails where [`force_new_cluster`](Self::force_new_cluster) would, but leaves the replica in
    /// its group.
    pub async fn check_new_cluster(
        &self,
        replica: ReplicaId,
        options: Options,
    ) -> Result<(), StorageError> {
        with_writable_log(self.replica_path(replica), options, async |_, _, _| Ok(())).await
    }
}

/// Recovers the replica at `path`, checks that entries may be appended, and calls `change` with its
/// log and its last applied entry.
async fn with_writable_log(
    path: PathBuf,
    options: Options,
    change: impl AsyncFnOnce(&mut Log, Option<records::LogId>, &Path) -> Result<()> + Send + 'static,
) -> Result<()> {
    // The log's files close with the runtime that has opened them, so it gets one of its own.
    let run = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
        runtime.cannot("start a runtime for", &path)?.block_on(async {
            let (mut log, state, _flusher) =
                recovery::recover(&path, options, &Failure::default()).await?;
            let applied = state.progress().applied;
            state.expect_writable(index_after(log.marks().last.max(applied)))?;
            change(&mut log, applied, &path).await
        })
    };
    tokio::task::spawn_blocking(run).await.map_err(StorageError::raft)?
}
