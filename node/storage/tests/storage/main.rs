//! The storage crate through its public interface, on real disks.

mod archive;
mod damage;
mod folder;
mod kill;
mod layers;
mod lifecycle;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use fermata_storage::{
    Change, DataFolder, Frames, Leadership, Network, Options, Replica, ReplicaId, StorageError,
    Traffic,
};
use futures::stream::BoxStream;

type Rows = BTreeMap<Bytes, Bytes>;

/// Sizes at which a few kilobytes of writes flush, change segments, take snapshots and purge.
fn small() -> Options {
    Options {
        flush_bytes: 2 << 10,
        buffer_bytes: 8 << 10,
        snapshot_after_bytes: 16 << 10,
        ..Options::default()
    }
}

struct NoPeers;

impl Network for NoPeers {
    fn exchange(&self, _: ReplicaId, _: Traffic, _: BoxStream<'static, Bytes>) -> Frames {
        unreachable!("a lone voter calls nobody")
    }
}

struct Node {
    replica: Replica,
    leader: Leadership,
}

impl Node {
    async fn try_start(data: &Path, options: Options) -> Result<Node, StorageError> {
        let folder = DataFolder::open(data)?;
        let replica_id = ReplicaId { partition: 0, id: folder.node_id() };
        let replica = Replica::open(&folder, replica_id, options, Arc::new(NoPeers)).await?;
        drop(folder);
        replica.initialize([replica_id.id].into()).await;
        Ok(Node { leader: replica.lead().await?, replica })
    }

    async fn start(data: &Path, options: Options) -> Node {
        Node::try_start(data, options).await.unwrap()
    }

    async fn stop(self) {
        self.replica.shutdown().await.unwrap();
    }

    fn rows(&self) -> Rows {
        self.leader.scan(b"", &[0xff], usize::MAX).unwrap().into_iter().collect()
    }

    /// Commits `batches` batches that each overwrite one of 20 keys, and returns all rows.
    async fn fill(&self, batches: usize) -> Rows {
        let mut rows = self.rows();
        for batch in 0..batches {
            let key = Bytes::from(format!("key {}", batch % 20));
            let value = Bytes::from(format!("value {batch} ").repeat(50));
            rows.insert(key.clone(), value.clone());
            self.leader.write([(key, Change::Put(value))]);
            self.leader.propose().await.unwrap();
        }
        rows
    }
}

fn partition(data: &Path, part: &str) -> PathBuf {
    data.join("partitions/0").join(part)
}

/// The log's files, oldest first.
fn segments(data: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(partition(data, "log")).unwrap();
    let mut segments: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    segments.retain(|path| path.extension().is_some_and(|extension| extension == "wal"));
    segments.sort();
    segments
}

fn log_bytes(data: &Path) -> u64 {
    segments(data).iter().filter_map(|segment| segment.metadata().ok()).map(|file| file.len()).sum()
}

async fn eventually(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}
