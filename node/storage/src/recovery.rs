//! Opens a partition's files, whatever moment the last process died at.
//!
//! The snapshot and the log must join up, or the partition is refused. sled is kept only if it
//! proves whole and is no older than the snapshot.

use std::path::Path;
use std::sync::Arc;

use crate::Options;
use crate::archive::Archive;
use crate::error::{Failure, IoContext, Result, StorageError};
use crate::log::{Log, index_after};
use crate::records::Progress;
use crate::snapshot::SnapshotFile;
use crate::state::{self, Keeper, State, Stores};
use crate::store::Store;

/// Returns with every entry that the log marks as committed applied to the state.
pub(crate) async fn recover(
    folder: &Path,
    options: Options,
    failure: &Failure,
) -> Result<(Log, Arc<State>, Keeper)> {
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

    let (state, keeper) = State::start(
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
    Ok((log, state, keeper))
}

#[cfg(test)]
mod tests {
    use openraft::testing::log::{StoreBuilder, Suite};
    use tempfile::TempDir;

    use super::*;
    use crate::consensus::{Entry, LogId, Outcome, Types};
    use crate::layer::Layer;
    use crate::machine::{self, Machine};
    use crate::records::{Batch, BatchName, Write};

    struct Fresh;

    impl StoreBuilder<Types, Log, Machine, (Keeper, TempDir)> for Fresh {
        async fn build(
            &self,
        ) -> Result<((Keeper, TempDir), Log, Machine), openraft::StorageError<Types>> {
            let folder = TempDir::new().unwrap();
            let (log, state, keeper) =
                recover(folder.path(), Options::default(), &Failure::default()).await.unwrap();
            Ok(((keeper, folder), log, Machine(state)))
        }
    }

    #[tokio::test]
    async fn passes_the_storage_suite_of_openraft() {
        Suite::test_all(Fresh).await.unwrap();
    }

    #[test]
    fn a_batch_that_does_not_follow_its_predecessor_is_void() {
        let (mut layer, mut progress) = (Layer::default(), Progress::default());
        let mut apply = |index, key: &'static str, name: (u64, u64), predecessor: (u64, u64)| {
            let named = |(term, sequence)| BatchName { term, sequence };
            let writes = vec![Write { key: key.into(), value: Some("v".into()), created: true }];
            let batch = Batch { name: named(name), predecessor: named(predecessor), writes };
            let payload = openraft::EntryPayload::Normal(Arc::new(batch).into());
            let entry = Entry { log_id: LogId::new_term_index(name.0, index), payload };
            machine::apply(&entry, &mut layer, &mut progress, |_| false)
        };
        assert_eq!(apply(1, "a", (1, 1), (0, 0)), Outcome::Applied);
        assert_eq!(apply(2, "b", (1, 3), (1, 2)), Outcome::Void);
        assert_eq!(apply(3, "c", (1, 4), (1, 3)), Outcome::Void);
        assert_eq!(apply(4, "d", (2, 1), (1, 1)), Outcome::Applied);
        assert_eq!(Vec::from_iter(layer.iter().map(|(key, _)| key)), [b"a", b"d"]);
        assert_eq!(progress.applied.unwrap().index, 4);
    }
}
