//! Keys that start with `a` go to the archive.

use std::fs;
use std::time::Duration;

use bytes::Bytes;
use fermata_storage::{Change, DataFolder, Options, StorageError};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tempfile::TempDir;
use tokio::time::timeout;

use crate::{Node, Rows, partition, small};

fn options() -> Options {
    Options { archived: b"a", ..small() }
}

fn rows(node: &Node) -> Rows {
    let scan = |from: &[u8], to: &[u8]| node.leader.scan(from, to, usize::MAX).unwrap();
    scan(b"a", b"b").into_iter().chain(scan(b"s", b"t")).collect()
}

fn value_bytes(data: &TempDir) -> u64 {
    let files = fs::read_dir(partition(data.path(), "archive/blobs")).unwrap();
    files.filter_map(|file| file.ok()?.metadata().ok()).map(|file| file.len()).sum()
}

/// Creates and deletes keys of both kinds, small and large.
async fn churn(node: &Node, model: &mut Rows, random: &mut StdRng) {
    for _ in 0..150 {
        let key = Bytes::from(format!(
            "{}{}",
            ["a", "s"][random.random_range(0..2)],
            random.random_range(0..20)
        ));
        let value = Bytes::from(vec![random.random(); random.random_range(0..600)]);
        let change = match model.remove(&key) {
            Some(_) => Change::Delete,
            None => Change::Create(model.entry(key.clone()).or_insert(value).clone()),
        };
        node.leader.write([(key.clone(), change)]);
        node.leader.propose().await.unwrap();
        assert_eq!(node.leader.get(&key).unwrap().as_ref(), model.get(&key));
    }
}

#[tokio::test]
async fn the_log_is_replayed_beside_an_archive_that_is_ahead() {
    let (data, mut model, mut random) =
        (TempDir::new().unwrap(), Rows::new(), StdRng::seed_from_u64(1));
    for _ in 0..6 {
        let node = Node::start(data.path(), options()).await;
        assert_eq!(rows(&node), model);
        churn(&node, &mut model, &mut random).await;
        node.stop().await;
        fs::remove_dir_all(partition(data.path(), "sled")).unwrap();
    }
}

#[tokio::test]
async fn a_few_rows_that_stay_do_not_keep_the_space_of_those_written_beside_them() {
    const ROUNDS: usize = 250;
    const KEPT_FOR: usize = 20;
    let (data, mut model) = (TempDir::new().unwrap(), Rows::new());
    let node = Node::start(data.path(), Options { flush_bytes: 32 << 10, ..options() }).await;
    // What is written together sorts far apart, and long keys fill many of the tree's files.
    let key = |round: usize, table: usize| Bytes::from(format!("a{table:02} {round:<200}"));
    let stays = |table: usize| table.is_multiple_of(19);
    for round in 0..ROUNDS {
        for table in 0..20 {
            let value = Bytes::from(format!("{round:03} {table:02} ").repeat(600));
            model.insert(key(round, table), value.clone());
            node.leader.write([(key(round, table), Change::Create(value))]);
            if round >= KEPT_FOR && !stays(table) {
                model.remove(&key(round - KEPT_FOR, table));
                node.leader.write([(key(round - KEPT_FOR, table), Change::Delete)]);
            }
        }
        node.leader.propose().await.unwrap();
    }
    node.stop().await;

    let node = Node::start(data.path(), options()).await;
    assert_eq!(rows(&node), model);
    for (key, value) in &model {
        assert_eq!(node.leader.get(key).unwrap().as_ref(), Some(value));
    }
    let live: usize = model.values().map(Bytes::len).sum();
    let stored = value_bytes(&data);
    assert!(stored < 3 * live as u64, "{stored} bytes hold {live}");
}

#[tokio::test]
async fn deleted_values_give_back_their_space_though_nothing_more_is_written() {
    let data = TempDir::new().unwrap();
    let node = Node::start(data.path(), Options { archived: b"a", ..Options::default() }).await;
    let (key, value) = (|n: usize| Bytes::from(format!("a{n:03}")), Bytes::from(vec![7; 10_000]));
    node.leader.write((0..200).map(|n| (key(n), Change::Create(value.clone()))));
    node.leader.propose().await.unwrap();
    crate::eventually("they are in the archive", || value_bytes(&data) > 2_000_000).await;

    node.leader.write((10..200).map(|n| (key(n), Change::Delete)));
    node.leader.propose().await.unwrap();
    crate::eventually("the space is free", || value_bytes(&data) < 200_000).await;
    assert_eq!(rows(&node), (0..10).map(|n| (key(n), value.clone())).collect());
    node.stop().await;
}

#[tokio::test]
async fn writes_go_on_when_the_archives_files_are_too_large_for_a_small_merge() {
    let (data, mut model, mut random) =
        (TempDir::new().unwrap(), Rows::new(), StdRng::seed_from_u64(1));
    let node = Node::start(data.path(), Options { flush_bytes: 1, ..options() }).await;
    for _ in 0..100 {
        for _ in 0..20 {
            let key = Bytes::from(format!("a{:<500}", random.random::<u64>()));
            model.insert(key.clone(), Bytes::new());
            node.leader.write([(key, Change::Create(Bytes::new()))]);
        }
        let commit = timeout(Duration::from_secs(60), node.leader.propose()).await;
        commit.expect("the archive takes no more").unwrap();
    }
    assert_eq!(rows(&node), model);
    node.stop().await;
}

#[tokio::test]
async fn an_archive_that_is_lost_in_whole_or_in_part_is_refused() {
    for part in ["archive", "archive/current", "archive/blobs"] {
        let data = TempDir::new().unwrap();
        let node = Node::start(data.path(), options()).await;
        churn(&node, &mut Rows::new(), &mut StdRng::seed_from_u64(1)).await;
        let snapshot = partition(data.path(), "snapshots/state.snapshot");
        crate::eventually("there is a snapshot", || snapshot.exists()).await;
        node.stop().await;
        fs::rename(partition(data.path(), part), data.path().join("aside")).unwrap();
        let refusal = Node::try_start(data.path(), options()).await.err().unwrap();
        assert!(
            matches!(&refusal, StorageError::Damaged { path, .. } if path.ends_with(part)),
            "{refusal}"
        );
    }
}

#[tokio::test]
async fn an_archive_that_is_ahead_of_the_log_takes_no_new_writes() {
    let (behind, ahead) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    Node::start(behind.path(), options()).await.stop().await;
    let node = Node::start(ahead.path(), options()).await;
    churn(&node, &mut Rows::new(), &mut StdRng::seed_from_u64(1)).await;
    node.stop().await;
    let archive = partition(behind.path(), "archive");
    fs::remove_dir_all(&archive).unwrap();
    fs::rename(partition(ahead.path(), "archive"), &archive).unwrap();

    let refusal = Node::try_start(behind.path(), options()).await.err().unwrap();
    assert!(refusal.to_string().contains("ahead of the log"), "{refusal}");
    let folder = DataFolder::open(behind.path()).unwrap();
    let refusal =
        folder.force_new_cluster(folder.replicas().unwrap()[0], options()).await.unwrap_err();
    assert!(refusal.to_string().contains("ahead of the log"), "{refusal}");
}
