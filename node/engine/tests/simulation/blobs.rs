//! Very large bodies: stored once, whole whatever was written ahead, and deleted in the end.

use bytes::Bytes;
use fermata_connectors::TRANSPORTS;
use fermata_engine::test_runner::{Harness, Observed};
use fermata_engine::{Chunk, Erasure, Limits, Store, prepare_received};
use jiff::SignedDuration;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::scenarios::{deploy, publication};

const APP: &str = "
application: app
messages: { Scan: { format: bytes } }
ports: { in: { receive: api }, out: { send: discard } }
orchestrations:
  keep: { steps: [{ receive: Scan, as: scan }, { delay: 1h }, { send: scan, port: out }] }";

const BLOB_TABLE: u8 = 47;
const SIZE: usize = 1_200_000;

/// With a scan that does not compress, of which this many chunks are written ahead.
fn prepared(level: u32, chunks: usize) -> (Harness, Bytes) {
    let mut harness = Harness::new(TRANSPORTS, Limits::default());
    deploy(&mut harness, APP);
    harness.engine.set_format_level(level);
    let scan = Bytes::from_iter(StdRng::seed_from_u64(1).random_iter().take(SIZE));
    let all = Chunk::of_received(&publication(&harness.engine, scan.clone()).received);
    assert_eq!(all.len(), 5);
    all.into_iter()
        .take(chunks)
        .for_each(|it| assert_eq!(harness.engine.write_ahead(it), level == 2));
    (harness, scan)
}

/// How many times the scan is stored.
fn copies(harness: &Harness) -> usize {
    let rows = harness.store().scan(&[0], &[255], usize::MAX);
    rows.iter().map(|(_, value)| value.len()).sum::<usize>() / SIZE
}

fn has_blobs(harness: &Harness) -> bool {
    !harness.store().scan(&[BLOB_TABLE], &[BLOB_TABLE + 1], 1).is_empty()
}

fn pass(harness: &mut Harness, hours: i64) {
    harness.restart();
    harness.advance(SignedDuration::from_hours(hours)).unwrap();
}

fn delivered(harness: &Harness) -> Vec<Bytes> {
    let bodies = harness.observed.iter().filter_map(|it| match it {
        Observed::Attempt { message, .. } => {
            Some(message.body().document().unwrap().bytes().clone())
        }
        _ => None,
    });
    bodies.collect()
}

#[test]
fn two_messages_and_their_trails_share_one_copy_until_it_expires() {
    for chunks in [0, 2, 5] {
        let (mut harness, scan) = prepared(2, chunks);
        for _ in 0..2 {
            harness.engine.publish(publication(&harness.engine, scan.clone())).unwrap();
            pass(&mut harness, 0);
        }
        assert_eq!(copies(&harness), 1);
        pass(&mut harness, 2);
        assert!(delivered(&harness) == [scan.clone(), scan]);
        assert!(has_blobs(&harness));
        pass(&mut harness, 8 * 24);
        assert!(!has_blobs(&harness));
    }
}

#[test]
fn what_is_written_ahead_and_never_published_is_deleted() {
    let (mut harness, _) = prepared(2, 3);
    assert!(has_blobs(&harness));
    pass(&mut harness, 1);
    assert!(!has_blobs(&harness));
}

#[test]
fn erasing_one_message_leaves_another_with_the_same_bytes() {
    let (mut harness, scan) = prepared(2, 5);
    let publish = |harness: &mut Harness| {
        harness.engine.publish(publication(&harness.engine, scan.clone())).unwrap().id
    };
    let erase = |harness: &mut Harness, id: fermata_language::MessageId| {
        harness.engine.erase(&Erasure { ids: [id.0].into(), ..Erasure::default() }).unwrap();
    };
    let first = publish(&mut harness);
    pass(&mut harness, 2);
    let second = publish(&mut harness);
    erase(&mut harness, first);
    pass(&mut harness, 2);
    assert!(delivered(&harness) == [scan.clone(), scan.clone()]);
    erase(&mut harness, second);
    assert!(!has_blobs(&harness));
}

#[test]
fn what_has_come_packed_is_written_ahead_only_if_tracking_keeps_it() {
    let (mut harness, scan) = prepared(2, 0);
    let writes = |harness: &mut Harness| {
        let mut received = publication(&harness.engine, "unpacked").received;
        received.payload = Some(scan.clone().into());
        let chunks = Chunk::of_received(&prepare_received(received));
        chunks.into_iter().any(|it| harness.engine.write_ahead(it))
    };
    assert!(writes(&mut harness));
    deploy(&mut harness, format!("{APP}\ntrack: {{ bodies: false }}").leak());
    assert!(!writes(&mut harness));
}

#[test]
fn there_are_none_while_a_member_cannot_read_them() {
    let (mut harness, scan) = prepared(1, 5);
    harness.engine.publish(publication(&harness.engine, scan.clone())).unwrap();
    harness.advance(SignedDuration::ZERO).unwrap();
    assert!(!has_blobs(&harness));
    pass(&mut harness, 2);
    assert!(delivered(&harness) == [scan]);
}
