//! What a crash or a bad disk leaves behind: repaired if nothing is lost, and otherwise refused.

use std::fs;
use std::path::{Path, PathBuf};

use fermata_storage::{Change, Options, StorageError};
use rand::rngs::StdRng;
use rand::{RngCore, SeedableRng};
use tempfile::TempDir;

use crate::{Node, Rows, eventually, partition, segments, small};

/// A stopped node whose log is one segment, and which has no snapshot.
async fn young() -> (TempDir, Rows) {
    let data = TempDir::new().unwrap();
    let node = Node::start(data.path(), Options::default()).await;
    let rows = node.fill(5).await;
    node.stop().await;
    (data, rows)
}

/// A stopped node that has purged its log, and then written to it again.
async fn purged() -> (TempDir, Rows) {
    let data = TempDir::new().unwrap();
    let node = Node::start(data.path(), small()).await;
    let first = segments(data.path()).remove(0);
    node.fill(60).await;
    eventually("the log is purged", || !first.exists()).await;
    node.stop().await;
    let node = Node::start(data.path(), Options::default()).await;
    let rows = node.fill(3).await;
    node.stop().await;
    (data, rows)
}

/// The node has `rows`, and still has what it writes next after another restart.
async fn assert_recovers(data: &Path, rows: &Rows) -> Rows {
    let node = Node::start(data, Options::default()).await;
    assert_eq!(&node.rows(), rows);
    let rows = node.fill(1).await;
    node.stop().await;
    fs::remove_dir_all(partition(data, "sled")).unwrap();
    let node = Node::start(data, Options::default()).await;
    assert_eq!(node.rows(), rows);
    node.stop().await;
    rows
}

async fn assert_refused(data: &Path, naming: &Path) {
    match Node::try_start(data, Options::default()).await {
        Err(StorageError::Damaged { path, .. }) => assert!(path.starts_with(naming), "{path:?}"),
        Err(other) => panic!("not reported as damage: {other}"),
        Ok(_) => panic!("damage to {naming:?} went unnoticed"),
    }
}

fn edit(path: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    edit(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn garbage(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    StdRng::seed_from_u64(length as u64).fill_bytes(&mut bytes);
    bytes
}

fn newest_segment(data: &Path) -> PathBuf {
    segments(data).pop().unwrap()
}

fn last_position(bytes: &[u8], of: &[u8]) -> usize {
    bytes.windows(of.len()).rposition(|it| it == of).unwrap()
}

/// Where the records that follow each sync begin: with the salt, as the file does.
fn after_syncs(bytes: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
    (0..bytes.len()).filter(|at| bytes[*at..].starts_with(&bytes[..8]))
}

#[tokio::test]
async fn a_torn_tail_is_cut_off() {
    let (data, mut rows) = young().await;
    let huge_length = [&[0, 0, 0, 1][..], &[0xff; 64]].concat();
    for tail in [vec![0; 3], vec![0; 70_000], garbage(1), garbage(13), garbage(70_000), huge_length]
    {
        edit(&newest_segment(data.path()), |segment| segment.extend(&tail));
        rows = assert_recovers(data.path(), &rows).await;
    }
}

#[tokio::test]
async fn a_partial_record_is_cut_off_even_if_it_carries_a_copy_of_the_log() {
    let (data, rows) = young().await;
    let segment = newest_segment(data.path());
    let node = Node::start(data.path(), Options::default()).await;
    node.leader.write([("copy", Change::Put(fs::read(&segment).unwrap().into()))]);
    node.leader.propose().await.unwrap();
    node.stop().await;
    fs::remove_dir_all(partition(data.path(), "sled")).unwrap();
    edit(&segment, |segment| segment.truncate(last_position(segment, b"value 4")));
    assert_recovers(data.path(), &rows).await;
}

#[tokio::test]
async fn a_state_that_is_ahead_of_a_shortened_log_is_kept() {
    let (data, rows) = young().await;
    edit(&newest_segment(data.path()), |segment| {
        segment.truncate(last_position(segment, b"value 4"))
    });
    assert_recovers(data.path(), &rows).await;
}

#[tokio::test]
async fn a_torn_record_is_cut_off_with_the_whole_ones_of_its_sync() {
    let (data, mut rows) = young().await;
    fs::remove_dir_all(partition(data.path(), "sled")).unwrap();
    edit(&newest_segment(data.path()), |segment| {
        let torn = last_position(segment, b"value 4");
        let end = after_syncs(segment).find(|at| *at > torn).unwrap();
        segment[torn - 100..torn].fill(0);
        segment[end..].fill(0);
    });
    rows.remove(&b"key 4"[..]);
    assert_recovers(data.path(), &rows).await;
}

#[tokio::test]
async fn an_unfinished_newest_segment_is_removed() {
    let (data, mut rows) = young().await;
    let half_written = fs::read(newest_segment(data.path())).unwrap()[..9].to_vec();
    let unfinished = partition(data.path(), "log/00000000000000000002.spare");
    for content in [vec![], half_written, vec![0; 4096], garbage(500)] {
        fs::write(&unfinished, content).unwrap();
        rows = assert_recovers(data.path(), &rows).await;
        assert!(!unfinished.exists());
    }
}

#[tokio::test]
async fn a_flipped_bit_in_any_entry_is_refused_and_left_as_it_is() {
    let (data, _) = young().await;
    let segment = newest_segment(data.path());
    let whole = fs::read(&segment).unwrap();
    let seal = after_syncs(&whole).next_back().unwrap();
    assert!(whole.len() - seal < 100, "it holds no entry");
    for at in 0..seal {
        let mut damaged = whole.clone();
        damaged[at] ^= 1 << (at % 8);
        fs::write(&segment, &damaged).unwrap();
        assert_refused(data.path(), &segment).await;
        assert!(fs::read(&segment).unwrap() == damaged);
    }
}

#[tokio::test]
async fn a_damaged_or_missing_older_segment_is_refused() {
    let data = TempDir::new().unwrap();
    let node = Node::start(data.path(), Options { snapshot_after_bytes: 20_000, ..small() }).await;
    node.leader.write([("live", Change::Put(vec![0; 6000].into()))]);
    node.fill(12).await;
    node.stop().await;
    let log = partition(data.path(), "log");
    let segments = segments(data.path());
    assert!(segments.len() >= 3);
    for segment in &segments[..2] {
        let whole = fs::read(segment).unwrap();
        edit(segment, |bytes| bytes[2000] ^= 1);
        assert_refused(data.path(), segment).await;
        fs::write(segment, &whole[..whole.len() - 1]).unwrap();
        assert_refused(data.path(), segment).await;
        fs::remove_file(segment).unwrap();
        assert_refused(data.path(), &log).await;
        fs::write(segment, whole).unwrap();
    }
    fs::remove_dir_all(&log).unwrap();
    assert_refused(data.path(), &log).await;
}

#[tokio::test]
async fn a_damaged_or_missing_snapshot_is_refused() {
    let (data, rows) = purged().await;
    let snapshot = partition(data.path(), "snapshots/state.snapshot");
    let whole = fs::read(&snapshot).unwrap();
    edit(&snapshot, |bytes| bytes[whole.len() / 2] ^= 1);
    assert_refused(data.path(), &snapshot).await;
    fs::write(&snapshot, &whole[..whole.len() - 1]).unwrap();
    assert_refused(data.path(), &snapshot).await;
    fs::remove_file(&snapshot).unwrap();
    assert_refused(data.path(), &snapshot).await;

    fs::write(&snapshot, &whole).unwrap();
    let partial = snapshot.with_extension("partial");
    fs::write(&partial, &whole[..100]).unwrap();
    assert_recovers(data.path(), &rows).await;
    assert!(!partial.exists());
}

#[tokio::test]
async fn a_missing_or_damaged_sled_is_rebuilt() {
    let (data, mut rows) = purged().await;
    let harms: [fn(&Path); 8] = [
        |sled| fs::remove_dir_all(sled).unwrap(),
        |sled| fs::remove_file(sled.join("db")).unwrap(),
        |sled| edit(&sled.join("db"), |db| db.truncate(3000)),
        |sled| edit(&sled.join("db"), |db| db[600] ^= 1),
        |sled| edit(&sled.join("db"), |db| *db = garbage(db.len())),
        |sled| fs::remove_file(sled.join("values.0")).unwrap(),
        |sled| edit(&sled.join("values.0"), |values| *values.last_mut().unwrap() ^= 1),
        |sled| edit(&sled.join("conf"), |conf| *conf = garbage(conf.len())),
    ];
    for harm in harms {
        harm(&partition(data.path(), "sled"));
        rows = assert_recovers(data.path(), &rows).await;
    }
}

#[tokio::test]
async fn a_sled_behind_the_purged_log_is_rebuilt() {
    let (data, _) = young().await;
    let (sled, old) = (partition(data.path(), "sled"), data.path().join("old"));
    fs::rename(&sled, &old).unwrap();
    let node = Node::start(data.path(), small()).await;
    let first = segments(data.path()).remove(0);
    let rows = node.fill(60).await;
    eventually("the log is purged", || !first.exists()).await;
    node.stop().await;
    fs::remove_dir_all(&sled).unwrap();
    fs::rename(&old, &sled).unwrap();
    assert_recovers(data.path(), &rows).await;
}

#[tokio::test]
async fn sled_is_kept_only_if_it_is_known_to_be_synced() {
    let (data, _) = purged().await;
    let witness = partition(data.path(), "sled/witness");
    fs::write(&witness, "").unwrap();
    Node::start(data.path(), Options::default()).await.stop().await;
    assert!(witness.exists(), "a store that was closed is not rebuilt");

    let other_boot = b"\x12\x05other";
    let length = 7u32.to_le_bytes();
    let checksum = |bytes: &[u8]| crc32fast::hash(bytes).to_le_bytes();
    let trust = [&length[..], &checksum(&length), other_boot, &checksum(other_boot)].concat();
    fs::write(partition(data.path(), "sled/trust"), trust).unwrap();
    Node::start(data.path(), Options::default()).await.stop().await;
    assert!(!witness.exists(), "a store that was open in another boot is rebuilt");
}

#[tokio::test]
async fn a_value_damaged_while_running_stops_the_replica_and_is_rebuilt() {
    let (data, rows) = young().await;
    let node = Node::start(data.path(), Options::default()).await;
    edit(&partition(data.path(), "sled/values.0"), |values| values[0] ^= 1);
    assert!(matches!(node.leader.get(b"key 0"), Err(StorageError::Rebuildable { .. })));
    assert!(matches!(node.replica.failed().await, StorageError::Rebuildable { .. }));
    assert!(node.replica.shutdown().await.is_err());
    assert_recovers(data.path(), &rows).await;
}
