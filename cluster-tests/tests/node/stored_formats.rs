//! A data folder and a backup of each format level, which every later build must open.
//!
//! `formats/README.md` says what they hold. They are never made again.

use std::path::Path;
use std::process::Command;

use cluster_tests::Site;

use crate::{assert_holds, delivered, listed, publish, site, text, until_idle};

fn unpack(site: &Site, level: u32) {
    let archive =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/node/formats/{level}.tar.gz"));
    let status = Command::new("tar").arg("-xzf").arg(archive).current_dir(site.path("")).status();
    assert!(status.unwrap().success());
}

async fn assert_all_is_there_and_goes_on(site: &Site) {
    let count = |command| listed(site, command).len();
    assert_eq!([count("instances --state completed"), count("instances --state waiting")], [1, 4]);
    assert_eq!([count("messages --state held"), count("messages --state queued")], [1, 1]);
    assert_eq!(count("audit --app kept"), 3);
    let stray = &listed(site, "messages --state suspended")[0];
    assert_eq!(site.succeeds(&format!("message {} --body", text(stray, "id"))), "<Stray>å</Stray>");
    assert_holds(&site.succeeds("instances --key 5"), "suspended");

    site.succeeds("port start --all");
    site.write("first.csv", "Id;Amount\n0;100,00\n");
    assert_eq!(listed(site, "publish kept/in first.csv --id first")[0]["duplicate"], true);
    for id in 1..=4 {
        publish(site, "kept/in", &format!(r#"{{"paid": {id}}}"#)).await;
    }
    until_idle(site).await;
    let expected = ["0:100.00:one", "1:1.50:one", "2:2.50:one", "3:3.50:two", "4:1234.50:two"];
    assert_eq!(delivered(site, "out"), expected);
}

#[tokio::test]
async fn a_data_folder_of_level_1_opens_whole() {
    let site = site();
    unpack(&site, 1);
    let _node = site.start("node").await;
    assert_all_is_there_and_goes_on(&site).await;
}

#[tokio::test]
async fn a_backup_of_level_1_restores_whole() {
    let site = site();
    unpack(&site, 1);
    let _node = site.start("node --data new --partitions 2").await;
    assert_holds(&site.succeeds("restore backup"), "stopped before the backup: kept/out");
    assert!(listed(&site, "ports").iter().all(|port| port["state"] == "stopped"));
    assert_all_is_there_and_goes_on(&site).await;
}

#[tokio::test]
async fn instances_of_level_1_are_found_and_moved_to_a_new_version() {
    let site = site();
    unpack(&site, 1);
    let _node = site.start("node").await;
    assert_eq!(listed(&site, "track 5")[0]["state"], "suspended");
    site.write("app.yaml", include_str!("formats/mended.yaml"));
    site.succeeds("deploy app.yaml");
    assert_eq!(listed(&site, "upgrade --all").len(), 5);
    site.succeeds("resume --all --reason look");
    site.succeeds("port start --all");
    for id in 1..=5 {
        publish(&site, "kept/in", &format!(r#"{{"paid": {id}}}"#)).await;
    }
    until_idle(&site).await;
    assert_eq!(
        delivered(&site, "out"),
        ["0:100.00:one", "1 mended", "2 mended", "3 mended", "4 mended", "5 mended"]
    );
}

#[tokio::test]
async fn a_data_folder_and_a_backup_of_level_2_are_whole() {
    const SCAN_HASH: &str = "958037661db434e7ef9b42f3c0d9f4c78c38b43c3f0f9e76337f29ef7025055e";
    for is_restored in [false, true] {
        let site = site();
        unpack(&site, 2);
        let _node = site.start(if is_restored { "node --data new" } else { "node" }).await;
        if is_restored {
            site.succeeds("restore backup");
            site.succeeds("port start --all");
        }
        site.succeeds("resume --all");
        until_idle(&site).await;
        assert_eq!(delivered(&site, "out"), [format!("1900 1994050 true 40000 {SCAN_HASH}")]);
        let received = site.succeeds("message msg_01mb7svwdw0000b9qqrwvw2arg --received");
        assert_eq!(received.len(), 360_000);
    }
}
