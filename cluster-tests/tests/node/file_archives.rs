//! File receive ports that do not just delete what they take: `archive` and `keep`.

use std::fs;

use cluster_tests::{eventually, files_in};

use crate::{assert_holds, delivered, lists, node_with, site, text, until_idle};

fn application(options: &str) -> String {
    format!(
        "application: app
messages: {{ Note: {{ format: text }} }}
ports:
  in: {{ receive: file, folder: in, settle: 20ms, {options} }}
  out: {{ send: file, folder: out, filter: 'true' }}"
    )
}

#[tokio::test]
async fn an_archive_gets_each_file_and_replaces_none() {
    let site = site();
    let _node = node_with(&site, &application("archive: in/done"), "").await;
    for body in ["first\n", "second\n"] {
        site.write("in/a.txt", body);
        until_idle(&site).await;
    }
    assert_eq!(delivered(&site, "out"), ["first\n", "second\n"]);
    assert_eq!(delivered(&site, "in/done"), ["first\n", "second\n"]);
    assert_eq!(fs::read_to_string(site.path("in/done/a.txt")).unwrap(), "first\n");
    assert_eq!(files_in(&site.path("in")), [site.path("in/done")]);
}

#[tokio::test]
async fn a_kept_file_is_taken_again_only_if_it_is_replaced() {
    let site = site();
    site.write("in/a.txt", "first\n");
    let node = node_with(&site, &application("keep: true"), "").await;
    until_idle(&site).await;
    node.kill();
    let _node = site.start("node").await;
    until_idle(&site).await;
    site.write("in/a.txt", "second\n");
    until_idle(&site).await;
    site.write("in/a.txt", "second\nand its end\n");
    let [grown] = lists(&site, "messages --state suspended").await;
    assert_holds(text(&grown, "reason"), "FileGrew");
    assert_eq!(delivered(&site, "out"), ["first\n", "second\n"]);

    site.write("app.yaml", application(""));
    site.succeeds("deploy app.yaml");
    site.write("in/b.txt", "third\n");
    eventually("the new file to go", async || (!site.path("in/b.txt").exists()).then_some(()))
        .await;
    until_idle(&site).await;
    assert_eq!(delivered(&site, "out"), ["first\n", "second\n", "third\n"]);
    assert_eq!(files_in(&site.path("in")), [site.path("in/a.txt")]);
}

#[tokio::test]
async fn an_archive_is_kept_out_of_the_data_folder() {
    let site = site();
    let _node = site.start("node").await;
    site.write("app.yaml", application("archive: fermata-data/done"));
    assert_holds(&site.fails("deploy app.yaml"), "fermata-data");
}

#[tokio::test]
async fn an_archive_that_is_a_link_to_the_folder_publishes_nothing_twice() {
    let site = site();
    site.write("in/a.txt", "once");
    std::os::unix::fs::symlink("in", site.path("done")).unwrap();
    let _node = node_with(&site, &application("archive: done"), "").await;
    eventually("the port to fail", async || {
        site.succeeds("ports").contains("own folder").then_some(())
    })
    .await;
    fs::remove_file(site.path("done")).unwrap();
    until_idle(&site).await;
    assert_eq!([delivered(&site, "out"), delivered(&site, "done")], [["once"]; 2]);
}

#[tokio::test]
async fn port_test_says_whether_a_folder_can_be_used() {
    let site = site();
    let _node = node_with(&site, &application(""), "").await;
    assert_holds(&site.succeeds("port test app/out"), "app/out works");
    fs::remove_dir_all(site.path("out")).ok();
    site.write("out", "not a folder");
    assert_holds(&site.fails("port test app/out"), "app/out does not work");
}
