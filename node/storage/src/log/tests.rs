//! The log against a model of it. Only Raft truncates a log, so no public interface reaches this.

use std::sync::Arc;

use openraft::storage::RaftLogStorageExt;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tempfile::TempDir;

use super::*;
use crate::records::{Batch, Write};

fn entry(log_id: LogId, bytes: usize) -> Entry {
    let value = Some(log_id.to_string().repeat(bytes / 8).into());
    let writes = vec![Write { key: "key".into(), value, created: false }];
    let batch = Arc::new(Batch { writes, ..Batch::default() });
    Entry { log_id, payload: EntryPayload::Normal(batch.into()) }
}

async fn assert_holds(log: &mut Log, entries: &[Entry], purged: Option<LogId>) {
    let encoded = |entries: &[Entry]| Vec::from_iter(entries.iter().map(consensus::encode_entry));
    assert_eq!(encoded(&log.try_get_log_entries(..).await.unwrap()), encoded(entries));
    let (state, last) = (log.get_log_state().await.unwrap(), entries.last().map(|it| it.log_id));
    assert_eq!((state.last_purged_log_id, state.last_log_id), (purged, last.or(purged)));
}

#[tokio::test]
async fn whatever_is_appended_cut_and_purged_is_so_after_a_crash() {
    let options = Options { snapshot_after_bytes: 16 << 10, ..Options::default() };
    let open = |folder: &Path| Log::open(folder, false, &options, Failure::default()).unwrap();
    for seed in 0..4 {
        let (mut random, mut folder) = (StdRng::seed_from_u64(seed), TempDir::new().unwrap());
        let (mut log, mut entries, mut purged) = (open(folder.path()), Vec::<Entry>::new(), None);
        for _ in 0..250 {
            let last = entries.last().map(|it| it.log_id).or(purged);
            // A term can be older than that of an entry which was cut off.
            let term = last.map_or(1, |it| it.leader_id.term) + random.random_range(0..2);
            let id = |ahead| LogId::new_term_index(term, index_after(last.map(Into::into)) + ahead);
            let some = random.random_range(0..=entries.len());
            match random.random_range(0..20) {
                0 | 1 => {
                    entries.truncate(some);
                    let last = entries.last().map(|it| it.log_id).or(purged);
                    log.truncate_after(last).await.unwrap();
                }
                2..=4 if some > 0 => {
                    purged = entries.drain(..some).next_back().map(|it| it.log_id);
                    log.purge(purged.unwrap()).await.unwrap();
                }
                5 => {
                    (entries, purged) = (Vec::new(), Some(id(3)));
                    log.purge(id(3)).await.unwrap();
                }
                6 => {
                    // The purged segments may still be being retired.
                    log.sync().await.unwrap();
                    let crashed = TempDir::new().unwrap();
                    // The lock blocks the writer's closing record, which could start a segment.
                    let still = log.shared.memory.lock();
                    for file in std::fs::read_dir(folder.path()).unwrap().map(Result::unwrap) {
                        std::fs::copy(file.path(), crashed.path().join(file.file_name())).ok();
                    }
                    drop(still);
                    (log, folder) = (open(crashed.path()), crashed);
                }
                _ => {
                    let count = random.random_range(1..4);
                    let new = (0..count).map(|it| entry(id(it), [40, 1000][it as usize % 2]));
                    entries.extend(new.clone());
                    log.blocking_append(new).await.unwrap();
                }
            }
            assert_holds(&mut log, &entries, purged).await;
        }
        drop(log);
        assert_holds(&mut open(folder.path()), &entries, purged).await;
    }
}
