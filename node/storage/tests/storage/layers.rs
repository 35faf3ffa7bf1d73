//! Whichever layer a write has reached, reads agree with a plain sorted map.

use std::fs;

use bytes::Bytes;
use fermata_storage::{Change, Options};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use crate::{Node, Rows, partition, small};

const KEYS: u8 = 48;

#[derive(Clone, Debug)]
enum Step {
    /// Sets a run of keys; `create` uses `Change::Create` for those that do not exist.
    Set {
        from: u8,
        count: u8,
        create: bool,
        length: usize,
    },
    Delete {
        from: u8,
        count: u8,
    },
    Get(u8),
    Scan {
        from: u8,
        to: u8,
        limit: usize,
    },
    Propose,
    Commit,
    Restart {
        keep_sled: bool,
    },
}

/// Keys come in pairs with nothing between them, which tests the edges of ranges. Their lengths lie
/// on both sides of what a layer holds inline.
fn key(number: u8) -> Bytes {
    let zeros = [0, 1, 37, 38, 39, 40, 60, 61][usize::from(number % 8)];
    [vec![number / 8], vec![0; zeros]].concat().into()
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        20 => (0..KEYS, 1..10u8, any::<bool>(), 0..300usize)
            .prop_map(|(from, count, create, length)| Step::Set { from, count, create, length }),
        15 => (0..KEYS, 1..14u8).prop_map(|(from, count)| Step::Delete { from, count }),
        10 => (0..KEYS).prop_map(Step::Get),
        30 => (0..KEYS, 0..2 * KEYS, 0..12usize)
            .prop_map(|(from, to, limit)| Step::Scan { from, to, limit }),
        10 => Just(Step::Propose),
        5 => Just(Step::Commit),
        1 => any::<bool>().prop_map(|keep_sled| Step::Restart { keep_sled }),
    ]
}

async fn follow(steps: Vec<Step>) {
    let data = TempDir::new().unwrap();
    let mut node = Node::start(data.path(), small()).await;
    let (mut model, mut proposed) = (Rows::new(), Rows::new());
    for (number, step) in steps.into_iter().enumerate() {
        match step {
            Step::Set { from, count, create, length } => {
                node.leader.write((from..from + count).map(key).map(|key| {
                    let value = Bytes::from(vec![number as u8; length]);
                    let new = model.insert(key.clone(), value.clone()).is_none();
                    (key, if new && create { Change::Create(value) } else { Change::Put(value) })
                }));
            }
            Step::Delete { from, count } => {
                node.leader.write((from..from + count).map(key).map(|key| {
                    model.remove(&key);
                    (key, Change::Delete)
                }));
            }
            Step::Get(number) => {
                assert_eq!(node.leader.get(&key(number)).unwrap().as_ref(), model.get(&key(number)))
            }
            Step::Scan { from, to, limit } => {
                let (from, to) = (key(from), key(to));
                let rows = model.clone().into_iter().filter(|(key, _)| (&from..&to).contains(&key));
                let expected = Vec::from_iter(rows.take(limit));
                assert_eq!(node.leader.scan(&from, &to, limit).unwrap(), expected);
                let all = node.leader.scan(&from, &to, usize::MAX).unwrap();
                let last = Vec::from_iter(all.into_iter().rev().take(limit));
                assert_eq!(node.leader.scan_back(&from, &to, limit).unwrap(), last);
            }
            Step::Propose => {
                drop(node.leader.propose());
                proposed = model.clone();
            }
            Step::Commit => {
                node.leader.propose().await.unwrap();
                proposed = model.clone();
            }
            Step::Restart { keep_sled } => {
                node.stop().await;
                if !keep_sled {
                    fs::remove_dir_all(partition(data.path(), "sled")).unwrap();
                }
                node = Node::start(data.path(), small()).await;
                model = proposed.clone();
                assert_eq!(node.rows(), model);
            }
        }
    }
    assert_eq!(node.rows(), model);
    node.stop().await;
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn reads_agree_with_a_sorted_map(steps in prop::collection::vec(step(), 1..400)) {
        tokio::runtime::Runtime::new().unwrap().block_on(follow(steps));
    }
}

/// If each scan walked the tombstones before it, this would take 450 million steps.
#[tokio::test]
async fn a_stored_queue_drains_from_its_front() {
    let data = TempDir::new().unwrap();
    let items = || (0..30_000u32).map(|item| Bytes::from(item.to_be_bytes().to_vec()));
    let node = Node::start(data.path(), Options::default()).await;
    node.leader.write(items().map(|key| (key, Change::Create(Bytes::new()))));
    node.leader.propose().await.unwrap();
    for key in items() {
        assert_eq!(node.leader.scan(b"", &[0xff], 1).unwrap(), [(key.clone(), Bytes::new())]);
        node.leader.write([(key, Change::Delete)]);
    }
    assert_eq!(node.rows(), Rows::new());
    node.stop().await;
}
