//! A writer is killed again and again: while it founds, recovers, flushes, snapshots and purges.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use bytes::Bytes;
use fermata_storage::Change;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tempfile::TempDir;

use crate::{Node, Rows, partition, small};

/// Set for the copy of this test that plays the writer.
const WRITER_FOLDER: &str = "FERMATA_TEST_WRITER_FOLDER";
const TEST: &str = "kill::nothing_acknowledged_is_lost";

/// Batch `n` adds item `n` to a queue and removes the one this far before it.
const QUEUE_LENGTH: u64 = 40;

fn item(number: u64) -> (Bytes, Bytes) {
    (format!("item {number:08}").into(), format!("{number} ").repeat(40).into())
}

/// Checks that the rows are exactly those after some whole batch, and returns its number.
fn last_batch(node: &Node) -> u64 {
    let rows = node.rows();
    let Some((key, _)) = rows.last_key_value() else { return 0 };
    let last: u64 = str::from_utf8(&key[5..]).unwrap().parse().unwrap();
    assert_eq!(rows, Rows::from_iter((last.saturating_sub(QUEUE_LENGTH) + 1..=last).map(item)));
    last
}

async fn write_until_killed(data: &Path) {
    println!("\nacknowledged 0");
    let node = Node::start(data, small()).await;
    let mut commits = VecDeque::new();
    let recovered = last_batch(&node);
    println!("recovered {recovered}");
    for number in recovered + 1.. {
        let (key, value) = item(number);
        let (old, _) = item(number.saturating_sub(QUEUE_LENGTH));
        node.leader.write([(key, Change::Create(value)), (old, Change::Delete)]);
        commits.push_back((number, node.leader.propose()));
        if commits.len() > 4 {
            let (number, commit) = commits.pop_front().unwrap();
            commit.await.unwrap();
            println!("acknowledged {number}");
        }
    }
}

/// Runs a writer, kills it `moment` after `commits` acknowledgements, and returns the last of them.
fn kill_a_writer(data: &Path, mut acknowledged: u64, commits: usize, moment: Duration) -> u64 {
    let mut writer = Command::new(env::current_exe().unwrap())
        .args(["--exact", TEST, "--nocapture"])
        .env(WRITER_FOLDER, data)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut heard = 0;
    for line in BufReader::new(writer.stdout.take().unwrap()).lines() {
        match line.unwrap().split_once(' ') {
            Some(("recovered", number)) => assert!(number.parse::<u64>().unwrap() >= acknowledged),
            Some(("acknowledged", number)) => {
                acknowledged = acknowledged.max(number.parse().unwrap());
                if heard == commits {
                    // This picks the moment of the fault; no outcome depends on it.
                    thread::sleep(moment);
                    writer.kill().unwrap();
                }
                heard += 1;
            }
            _ => {}
        }
    }
    assert_eq!(writer.wait().unwrap().code(), None, "the writer stopped by itself");
    acknowledged
}

#[tokio::test]
async fn nothing_acknowledged_is_lost() {
    if let Some(data) = env::var_os(WRITER_FOLDER) {
        return write_until_killed(Path::new(&data)).await;
    }
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..6 {
        let data = TempDir::new().unwrap();
        let mut acknowledged = 0;
        for round in 0..12 {
            let while_starting = round < 2 || random.random_bool(0.3);
            let commits = if while_starting { 0 } else { random.random_range(1..100) };
            let moment = Duration::from_micros(random.random_range(0..40_000));
            acknowledged = kill_a_writer(data.path(), acknowledged, commits, moment);
            if random.random_bool(0.2) {
                fs::remove_dir_all(partition(data.path(), "sled")).ok();
            }
        }
        let node = Node::start(data.path(), small()).await;
        assert!(acknowledged > 0 && last_batch(&node) >= acknowledged);
        node.stop().await;
    }
}
