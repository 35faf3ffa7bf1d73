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
    use std::io::{Cursor, Read};

    use openraft::EntryPayload;
    use openraft::testing::log::{StoreBuilder, Suite};
    use tempfile::TempDir;

    use super::*;
    use crate::consensus::{Entry, LogId, Types};
    use crate::raft::machine::Machine;
    use crate::records::{Batch, Write};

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

    async fn open(folder: &TempDir) -> (Log, Arc<State>, Flusher) {
        recover(folder.path(), options(), &Failure::default()).await.unwrap()
    }

    fn options() -> Options {
        Options { archived: b"a", ..Options::default() }
    }

    /// Applies an archived row and then `blanks` entries, and flushes them together.
    async fn apply_and_flush(state: &State, blanks: usize) {
        let writes = vec![Write { key: "a".into(), value: Some("v".into()), created: true }];
        let batch = EntryPayload::Normal(Arc::new(Batch { writes, ..Batch::default() }).into());
        for (payload, index) in
            [batch].into_iter().chain(vec![EntryPayload::Blank; blanks]).zip(0..)
        {
            state.apply(&Entry { log_id: LogId::new_term_index(0, index), payload }).await;
        }
        state.take_snapshot().await.unwrap();
    }

    #[tokio::test]
    async fn a_new_leader_may_write_though_its_blank_entry_has_been_flushed() {
        let folder = TempDir::new().unwrap();
        let (_log, state, _flusher) = open(&folder).await;
        apply_and_flush(&state, 1).await;
        state.expect_writable(1).unwrap();
    }

    /// The leader's last flush of a row was earlier than the follower's.
    #[tokio::test]
    async fn a_replica_opens_after_a_kill_between_a_leaders_archive_and_its_snapshot() {
        let [leader, follower] = [(); 2].map(|()| TempDir::new().unwrap());
        let (_log, ahead, _flusher) = open(&leader).await;
        apply_and_flush(&ahead, 0).await;
        let (_, mut image) = ahead.open_snapshot().unwrap().unwrap();
        let mut archive = Vec::new();
        image.bytes.read_to_end(&mut archive).unwrap();
        archive.pop();

        let (log, behind, flusher) = open(&follower).await;
        apply_and_flush(&behind, 3).await;
        image.bytes = Box::new(Cursor::new(archive));
        behind.install_snapshot(image).await.expect_err("its snapshot is cut short");
        drop((log, behind, flusher));
        assert!(follower.path().join("archive.received").exists());
        assert_eq!(open(&follower).await.1.progress().applied.unwrap().index, 3);
    }

    #[tokio::test]
    async fn passes_the_storage_suite_of_openraft() {
        Suite::test_all(Fresh).await.unwrap();
    }
}
