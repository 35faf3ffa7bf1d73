//! Opens a partition's files, whatever moment the last process died at.
//!
//! The snapshot and the log must leave no gap, or the partition is refused. sled is kept only if it
//! passes its check and is no older than the snapshot.

use std::path::Path;
use std::sync::Arc;

use crate::Options;
use crate::archive::Archive;
use crate::error::{Failure, IoContext, Result, StorageError};
use crate::log::{Log, index_after};
use crate::records::Progress;
use crate::state::{self, Flusher, State, Stores};
use crate::store::Store;
use crate::store::snapshot::SnapshotFile;

/// Returns with every entry that the log marks as committed applied to the state.
pub(crate) async fn recover(
    folder: &Path,
    options: Options,
    failure: &Failure,
) -> Result<(Log, Arc<State>, Flusher)> {
    let [log_path, snapshots, store_path] = ["log", "snapshots", "sled"].map(|to| folder.join(to));

    // The other folders are made only once the log is on disk, so they prove that there was one.
    let established = snapshots.try_exists().cannot("open", &snapshots)? || store_path.exists();
    let log = Log::open(&log_path, established, &options, failure.clone())?;
    let marks = log.marks();

    // Checked even when sled is whole, so that damage is found while there is still a good copy.
    let snapshot = SnapshotFile::in_folder(&snapshots)?;
    let Progress { applied: saved, archive_end, .. } = snapshot.read(|_| Ok(()))?;
    if saved < marks.purged {
        let problem = "it is missing, or older than the start of the log";
        return Err(StorageError::damaged(snapshot.path(), problem));
    }

    let archive = Archive::open(&folder.join("archive"), &options, failure)?;
    if archive.end() < archive_end {
        return Err(StorageError::damaged(
            &folder.join("archive"),
            "it is missing, or older than the snapshot",
        ));
    }

    let kept = Store::open(&store_path, options.cache_bytes).and_then(|(store, progress)| {
        let current = progress.applied >= saved && progress.archive_end <= archive.end();
        current
            .then_some((store, progress))
            .ok_or_else(|| "it does not fit the snapshot and the archive".to_owned())
    });
    let (store, progress) = kept.or_else(|reason| {
        if established {
            let store = store_path.display();
            tracing::warn!(%store, reason, "rebuilding the state from the snapshot and the log");
        }
        state::rebuild(&store_path, &snapshot, &options)
    })?;

    let applied = progress.applied;
    if applied.map(|id| id.term) > Some(marks.vote.map_or(0, |vote| vote.term)) {
        return Err(StorageError::damaged(&log_path, "it ends long before what was applied"));
    }
    if applied > marks.last.max(saved) {
        // Raft will start the log afresh after `applied`, so a snapshot has to reach that far.
        tracing::warn!(log = %log_path.display(), "the log has lost its end; keeping the state");
        snapshot.write(&store, &progress)?;
    }

    let (state, flusher) = State::start(
        (Stores { store, archive, options }, progress),
        store_path,
        snapshot,
        failure.clone(),
    )?;
    // openraft would do this too, but with 64 entries in memory at a time, whatever their size.
    for entry in log.read(index_after(applied)..index_after(marks.committed)) {
        let entry = entry?;
        tokio::select! {
            _ = state.apply(&entry) => {}
            error = failure.wait() => return Err(error),
        }
    }
    Ok((log, state, flusher))
}

#[cfg(test)]
mod tests {
    use openraft::testing::log::{StoreBuilder, Suite};
    use tempfile::TempDir;

    use super::*;
    use crate::consensus::Types;
    use crate::raft::machine::Machine;

    struct Fresh;

    impl StoreBuilder<Types, Log, Machine, (Flusher, TempDir)> for Fresh {
        async fn build(
            &self,
        ) -> Result<((Flusher, TempDir), Log, Machine), openraft::StorageError<Types>> {
            let folder = TempDir::new().unwrap();
            let (log, state, flusher) =
                recover(folder.path(), Options::default(), &Failure::default()).await.unwrap();
            Ok(((flusher, folder), log, Machine(state)))
        }
    }

    #[tokio::test]
    async fn passes_the_storage_suite_of_openraft() {
        Suite::test_all(Fresh).await.unwrap();
    }
}
