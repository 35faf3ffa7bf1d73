//! A file send port whose folder is slow or fails. The other half is `share.c`.
#![cfg(target_os = "linux")]

use std::fs;
use std::process::Command;

use cluster_tests::{Node, Partner, Site, eventually, files_in};

use crate::{assert_holds, delivered, listed, lists, publish, site, text, until_idle};

/// Only `exists: overwrite` renames through the C library, where the shim can see it.
const FILE: &str = "send: file, folder: out, exists: overwrite, timeout: 1s, retry: { count: 0 }";

async fn start(site: &Site) -> Node {
    site.write("share.c", include_str!("share.c"));
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-o"]).args([site.path("share.so"), site.path("share.c")]);
    assert!(cc.status().expect("`cc` is installed").success());
    let mut command = site.fermata("node");
    command.env("LD_PRELOAD", site.path("share.so"));
    Node::start(site, command).await
}

fn deploy(site: &Site, port: &str) {
    let definition = format!(
        "application: pay
messages: {{ Note: {{ format: json }} }}
ports:
  in: {{ receive: api }}
  out: {{ filter: \"message.type == 'Note'\", {port} }}"
    );
    site.write("app.yaml", definition);
    site.succeeds("deploy app.yaml");
}

/// A node whose port has a backup, and a message that has met `trouble`.
async fn troubled(site: &Site, trouble: &str) -> (Node, Partner, String) {
    let (node, backup) = (start(site).await, Partner::start().await);
    deploy(site, &format!("{FILE}, backup: {{ send: http, url: '{}' }}", backup.url()));
    site.write(trouble, "");
    (node, backup, publish(site, "pay/in", "1").await)
}

async fn until_stalled(site: &Site) {
    eventually("a call to stall", async || site.path("stalled").exists().then_some(())).await;
}

async fn until_empty(site: &Site) {
    let is_empty = async || files_in(&site.path("out")).is_empty().then_some(());
    eventually("the work file to go", is_empty).await;
}

fn mend(site: &Site, trouble: &str) {
    fs::remove_file(site.path(trouble)).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rename_that_outlasts_the_timeout_is_waited_for() {
    let site = site();
    let (_node, backup, _) = troubled(&site, "rename-stalled").await;
    let is_shown = async || site.succeeds("ports --json").contains("taken over 1s").then_some(());
    eventually("the port to show the wait", is_shown).await;
    mend(&site, "rename-stalled");
    until_idle(&site).await;
    assert_eq!((delivered(&site, "out"), backup.requests().len()), (vec!["1".into()], 0));
    assert_eq!(listed(&site, "messages").len(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_that_times_out_goes_to_the_backup_and_leaves_nothing() {
    let site = site();
    let (_node, backup, _) = troubled(&site, "write-stalled").await;
    until_idle(&site).await;
    assert_eq!((backup.requests().len(), files_in(&site.path("out")).len()), (1, 1));
    mend(&site, "write-stalled");
    until_empty(&site).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rename_that_fails_goes_to_the_backup_and_leaves_nothing() {
    let site = site();
    let (_node, backup, _) = troubled(&site, "rename-fails").await;
    until_idle(&site).await;
    assert_eq!((backup.requests().len(), files_in(&site.path("out")).len()), (1, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_may_have_appeared_is_suspended_in_doubt_and_not_written_again() {
    let site = site();
    let (_node, backup, id) = troubled(&site, "sync-fails").await;
    let [message] = lists(&site, "messages --state suspended").await;
    assert_holds(text(&message, "reason"), "DeliveryInDoubt");
    assert_eq!(delivered(&site, "out"), ["1"]);

    // Its reader takes it away.
    fs::remove_file(&files_in(&site.path("out"))[0]).unwrap();
    mend(&site, "sync-fails");
    site.succeeds(&format!("resume {id}"));
    until_idle(&site).await;
    assert_eq!((backup.requests().len(), files_in(&site.path("out")).len()), (0, 0));
    assert_eq!(listed(&site, "messages").len(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_terminated_delivery_never_appears_and_leaves_no_work_file() {
    for trouble in ["write-stalled", "rename-stalled"] {
        let site = site();
        let _node = start(&site).await;
        deploy(&site, &FILE.replace("1s", "1h"));
        site.write(trouble, "");
        let id = publish(&site, "pay/in", "1").await;
        until_stalled(&site).await;
        site.succeeds(&format!("terminate {id}"));
        if trouble == "rename-stalled" {
            until_empty(&site).await;
        }
        mend(&site, trouble);
        until_idle(&site).await;
        assert_eq!((files_in(&site.path("out")).len(), listed(&site, "messages").len()), (0, 0));
    }
}

/// The node dies in the rename, and comes back with the port stopped.
async fn half_done(site: &Site) -> (Node, Partner, String) {
    let (node, backup, id) = troubled(site, "rename-stalled").await;
    until_stalled(site).await;
    site.succeeds("port stop pay/out");
    node.kill();
    mend(site, "rename-stalled");
    (start(site).await, backup, id)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_port_that_is_given_another_transport_delivers_a_half_done_file_once() {
    for has_appeared in [false, true] {
        let site = site();
        let (_node, partner, id) = half_done(&site).await;
        site.succeeds(&format!("suspend {id}"));
        if has_appeared {
            fs::rename(&files_in(&site.path("out"))[0], site.path("taken")).unwrap();
        }
        deploy(&site, &format!("send: http, url: '{}'", partner.url()));
        site.succeeds("port start pay/out");
        site.succeeds(&format!("resume {id}"));
        until_idle(&site).await;
        assert_eq!(partner.requests().len(), usize::from(!has_appeared));
        assert_eq!((files_in(&site.path("out")).len(), listed(&site, "messages").len()), (0, 0));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_half_done_file_whose_folder_is_gone_is_written_again_only_by_resume() {
    let site = site();
    let (_node, backup, id) = half_done(&site).await;
    fs::remove_dir_all(site.path("out")).unwrap();
    site.succeeds("port start pay/out");
    let [message] = lists(&site, "messages --state suspended").await;
    assert_holds(text(&message, "reason"), "DeliveryInDoubt");
    site.succeeds(&format!("resume {id}"));
    until_idle(&site).await;
    assert_eq!((delivered(&site, "out"), backup.requests().len()), (vec!["1".into()], 0));
}
