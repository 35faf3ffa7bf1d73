//! Commits, terms, snapshots, shutdown and failure.

use std::fs;

use bytes::Bytes;
use fermata_storage::{Change, Deposed, Options, StorageError};
use tempfile::TempDir;

use crate::{Node, eventually, log_bytes, partition, small};

fn put(key: &'static str, value: impl Into<Bytes>) -> [(Bytes, Change); 1] {
    [(key.into(), Change::Put(value.into()))]
}

#[tokio::test]
async fn a_shutdown_keeps_what_was_proposed_and_ends_the_term() {
    let data = TempDir::new().unwrap();
    let Node { replica, leader } = Node::start(data.path(), Options::default()).await;
    assert!(replica.status().leads);
    leader.write(put("proposed", "1"));
    let commit = leader.propose();
    leader.write(put("open", "2"));
    assert_eq!(replica.lead().await.unwrap().get(b"open").unwrap().unwrap(), "2");
    replica.shutdown().await.unwrap();

    assert_eq!(commit.await, Ok(()));
    assert!(leader.is_over());
    assert!(matches!(replica.lead().await, Err(StorageError::Stopped)));
    assert!(matches!(leader.get(b"proposed"), Err(StorageError::Deposed(_))));
    assert_eq!(leader.propose().await, Err(Deposed));

    let node = Node::start(data.path(), Options::default()).await;
    assert!(node.leader.term() > leader.term());
    assert_eq!(node.rows(), [("proposed".into(), "1".into())].into());
    node.stop().await;
}

#[tokio::test]
async fn proposals_from_a_plain_thread_commit_in_order() {
    let data = TempDir::new().unwrap();
    let node = Node::start(data.path(), small()).await;
    let leader = node.leader.clone();
    let propose = move |number: u32| {
        leader.write(put("count", number.to_string()));
        leader.propose()
    };
    let commits = std::thread::spawn(|| Vec::from_iter((0..2000).map(propose))).join().unwrap();
    node.leader.propose().await.unwrap();
    for commit in commits {
        let answer = futures::FutureExt::now_or_never(tokio::task::unconstrained(commit));
        assert_eq!(answer, Some(Ok(())), "an empty batch waits for the earlier ones");
    }
    assert_eq!(node.leader.get(b"count").unwrap().unwrap(), "1999");
    node.stop().await;
}

#[tokio::test]
async fn a_key_created_and_deleted_in_one_batch_never_reaches_the_log() {
    let data = TempDir::new().unwrap();
    let node = Node::start(data.path(), Options::default()).await;
    for _ in 0..100 {
        let key = Bytes::from(vec![7; 1000]);
        let changes = [Change::Create("a".into()), Change::Put("b".into()), Change::Delete];
        node.leader.write(changes.map(|change| (key.clone(), change)));
        assert_eq!(node.leader.open_bytes(), 0);
        node.leader.propose().await.unwrap();
    }
    node.stop().await;
    assert!(log_bytes(data.path()) < 1000);
}

#[tokio::test]
async fn the_disk_space_of_overwritten_values_comes_back() {
    let data = TempDir::new().unwrap();
    let node = Node::start(data.path(), small()).await;
    let rows = node.fill(500).await;
    eventually("the log is purged", || log_bytes(data.path()) < 32 << 10).await;
    node.stop().await;
    assert_eq!(fs::read_dir(partition(data.path(), "snapshots")).unwrap().count(), 1);
    let sled = fs::read_dir(partition(data.path(), "sled")).unwrap().map(Result::unwrap);
    let values = sled.filter(|file| file.file_name().to_string_lossy().starts_with("values."));
    assert!(values.map(|file| file.metadata().unwrap().len()).sum::<u64>() < 32 << 10);

    let node = Node::start(data.path(), small()).await;
    assert_eq!(node.rows(), rows);
    node.stop().await;
}

#[tokio::test]
async fn an_entry_may_be_larger_than_every_limit() {
    let data = TempDir::new().unwrap();
    let large = Bytes::from(vec![1; 65 << 20]);
    let node = Node::start(data.path(), Options::default()).await;
    node.leader.write(put("large", large.clone()));
    node.leader.propose().await.unwrap();
    node.leader.write(put("small", "1"));
    node.leader.propose().await.unwrap();
    node.stop().await;

    fs::remove_dir_all(partition(data.path(), "sled")).unwrap();
    let node = Node::start(data.path(), Options::default()).await;
    assert!(node.rows() == [("large".into(), large), ("small".into(), "1".into())].into());
    node.stop().await;
}

#[tokio::test]
async fn a_disk_that_fails_stops_the_replica_with_nothing_acknowledged_lost() {
    for part in ["log", "snapshots"] {
        let data = TempDir::new().unwrap();
        let node = Node::start(data.path(), small()).await;
        let (here, away) = (partition(data.path(), part), data.path().join("away"));
        fs::rename(&here, &away).unwrap();
        let mut acknowledged = 0;
        loop {
            node.leader.write(put("count", (acknowledged + 1).to_string()));
            match node.leader.propose().await {
                Ok(()) => acknowledged += 1,
                Err(Deposed) => break,
            }
        }
        let failure = node.replica.failed().await.to_string();
        assert!(failure.contains(here.to_str().unwrap()), "{failure}");
        assert!(node.replica.shutdown().await.is_err());

        fs::rename(&away, &here).unwrap();
        let node = Node::start(data.path(), small()).await;
        let count = node.leader.get(b"count").unwrap().unwrap();
        assert!(str::from_utf8(&count).unwrap().parse::<u32>().unwrap() >= acknowledged);
        node.stop().await;
    }
}
