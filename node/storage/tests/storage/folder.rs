//! The data folder: its lock, its id and its format level.

use std::fs;

use fermata_storage::{DataFolder, FORMAT_LEVEL, StorageError};
use tempfile::TempDir;

use crate::{Node, small};

#[tokio::test]
async fn a_folder_in_use_is_refused_until_its_replicas_have_shut_down() {
    let data = TempDir::new().unwrap();
    let node = Node::start(data.path(), small()).await;
    let refusal = DataFolder::open(data.path()).unwrap_err();
    assert!(refusal.to_string().contains("in use by another process"), "{refusal}");
    node.replica.shutdown().await.unwrap();
    DataFolder::open(data.path()).unwrap();
}

#[test]
fn the_node_id_belongs_to_the_disk() {
    let disk = TempDir::new().unwrap();
    let id = |name| DataFolder::open(&disk.path().join(name)).unwrap().node_id();
    assert_eq!(id("deep/one"), id("deep/one"));
    assert_ne!(id("deep/one"), id("deep/two"));
}

#[test]
fn a_newer_format_is_refused() {
    let data = TempDir::new().unwrap();
    let newer = [0x08, FORMAT_LEVEL as u8 + 1];
    let length = 2u32.to_le_bytes();
    let checksum = |bytes: &[u8]| crc32fast::hash(bytes).to_le_bytes();
    let identity = [&length[..], &checksum(&length), &newer, &checksum(&newer)].concat();
    fs::write(data.path().join("node"), identity).unwrap();
    let refusal = DataFolder::open(data.path()).unwrap_err();
    assert!(
        matches!(refusal, StorageError::NewerFormat { level, .. } if level > FORMAT_LEVEL),
        "{refusal}"
    );
}

#[tokio::test]
async fn partitions_are_not_adopted_under_a_new_id() {
    let data = TempDir::new().unwrap();
    Node::start(data.path(), small()).await.stop().await;
    fs::remove_file(data.path().join("node")).unwrap();
    let refusal = DataFolder::open(data.path()).unwrap_err();
    assert!(matches!(refusal, StorageError::Damaged { .. }), "{refusal}");
}
