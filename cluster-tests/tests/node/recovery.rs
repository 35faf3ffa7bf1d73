//! What was acknowledged survives damage to the data folder.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use cluster_tests::invoices::{self, Invoice};
use cluster_tests::{Site, files_in};
use serde_json::Value;

use crate::{listed, node_with, site};

/// Kills a node three times, each after 20 acknowledgements, and damages what it leaves.
async fn survives(damage: impl Fn(&Site, u32)) {
    let site = site();
    let definition = invoices::definition().replace("window: 10s", "window: 1h");
    let mut node = node_with(&site, &definition, "").await;
    let invoices: Vec<_> = (0..60).map(|number| Invoice { year: 2024, number }).collect();
    for (round, invoices) in (0..).zip(invoices.chunks(20)) {
        for invoice in invoices {
            invoice.publish(&site.client(), "inbox").await;
        }
        node.kill();
        damage(&site, round);
        node = site.start("node").await;
    }

    let expected: Vec<_> = invoices.iter().map(|it| Value::from(it.reference())).collect();
    let [instance] = &listed(&site, "instances")[..] else { panic!("one instance") };
    let instance =
        listed(&site, &format!("instance {}", instance["id"].as_str().unwrap())).remove(0);
    let entries = instance["variables"]["entries"].as_array().unwrap();
    assert_eq!(entries.iter().map(|it| it["reference"].clone()).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn a_torn_log_tail() {
    survives(|site, round| {
        let segments = files_in(&site.path("fermata-data/partitions/0/log"));
        let newest =
            segments.iter().rfind(|it| it.extension().is_some_and(|it| it == "wal")).unwrap();
        let bytes = fs::read(newest).unwrap();
        // Beyond any last bytes of a record that happen to be zeros.
        let end = bytes.iter().rposition(|byte| *byte != 0).unwrap() + 16;
        // The start of a record, blocks that were never written, and records out of their place.
        let tails = [&bytes[..9], &[0; 5_000], &bytes[..end / 2]];
        let file = File::options().write(true).open(newest).unwrap();
        file.write_all_at(tails[round as usize], end as u64).unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_deleted_sled_folder() {
    survives(|site, _| fs::remove_dir_all(site.path("fermata-data/partitions/0/sled")).unwrap())
        .await;
}

#[tokio::test]
async fn a_second_process_is_refused_and_the_first_goes_on() {
    let site = site();
    let _node = node_with(&site, &invoices::definition(), "").await;
    let second = site.fermata("node --listen 127.0.0.1:0").output().unwrap();
    assert_eq!(second.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&second.stderr).contains("in use by another process"));
    Invoice { year: 2024, number: 1 }.publish(&site.client(), "inbox").await;
}
