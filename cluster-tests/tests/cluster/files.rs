//! File ports, on nodes that share a folder and on one that does not.

use crate::*;

#[tokio::test(flavor = "multi_thread")]
async fn each_file_is_taken_once_from_a_shared_folder_and_from_a_gateway() {
    let mut cluster = shop(4, 3, "").await;
    cluster.start_as(3, command_with(&cluster, 3, "--gateway --files files")).await;
    for note in 0..40 {
        let site = &cluster.sites[if note % 2 == 0 { 0 } else { 3 }];
        site.write(&format!("files/drop/{}.json", note / 2), json!({ "note": note }).to_string());
    }
    until_idle(&cluster.sites[3].client()).await;
    until_idle(&cluster.sites[0].client()).await;

    let notes = delivered(&cluster.sites[0], "notes");
    let mut notes: Vec<_> = notes.iter().map(|it| it["note"].as_u64().unwrap()).collect();
    notes.sort_unstable();
    assert_eq!(notes, Vec::from_iter(0..40));
    assert_eq!(files_in(&cluster.sites[3].path("files/drop")).len(), 0);
    assert!(!cluster.sites[3].path("files/notes").exists());
    assert!(!cluster.sites[3].path("fermata-data").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn members_that_share_no_folder_refuse_an_application_that_sends_files() {
    let mut cluster = unstarted(3, 3, "").await;
    for index in 0..3 {
        cluster.start_as(index, command_with(&cluster, index, "--files own")).await;
    }
    cluster.settled().await;
    let site = &cluster.sites[0];
    let ports = |out: &str| {
        format!("application: a\nmessages: {{ M: {{ format: json }} }}\nports:\n  out: {{ {out} }}")
    };
    let http = "filter: 'true', send: http, url: 'http://127.0.0.1:1'";
    for refused in [SHOP.into(), ports(&format!("{http}, backup: {{ send: file, folder: b }}"))] {
        site.write("app.yaml", refused);
        assert_fails(site, "deploy app.yaml", 1, "give every member the same --files");
    }
    site.write("app.yaml", ports(http));
    site.succeeds("deploy app.yaml");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_member_that_comes_back_without_the_shared_folder_holds_its_files() {
    let mut cluster = shop(3, 3, "").await;
    cluster.kill(2);
    cluster.start_as(2, command_with(&cluster, 2, "--files own")).await;
    cluster.settled().await;
    publish_each(&cluster.sites[2].client(), "note", 0..10).await;
    let ports = || cluster.sites[0].succeeds("ports --json");
    let is_shown = async || ports().contains("n2 does not share its --files").then_some(());
    eventually("the port to show why it waits", is_shown).await;

    cluster.kill(2);
    cluster.start(2).await;
    until_idle(&cluster.client()).await;
    assert_eq!(delivered(&cluster.sites[0], "notes").len(), 10);
    assert!(!cluster.sites[2].path("own/notes").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_folder_that_only_a_gateway_cannot_read_shows_on_every_node() {
    let mut cluster = shop(2, 1, "").await;
    cluster.sites[1].write("files/drop", "not a folder");
    cluster.start_as(1, command_with(&cluster, 1, "--gateway --files files")).await;
    let causes = async || cluster.sites[0].client().list_causes("").await.unwrap();
    let cause = eventually("the failure to show", async || causes().await.pop()).await;
    assert_eq!(cause.place, "port shop/drop");
    assert!(cause.reason.ends_with("drop is not a folder (on n1)"), "{}", cause.reason);
    std::fs::remove_file(cluster.sites[1].path("files/drop")).unwrap();
    eventually("the failure to clear", async || causes().await.is_empty().then_some(())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_port_leaves_the_files_of_another_node_alone() {
    let mut cluster = unstarted(2, 1, "").await;
    cluster.found().await;
    let config = cluster.sites[0].path("files/drop/gateway.yaml");
    cluster.sites[0].write("files/drop/gateway.yaml", "gateway: true");
    let flags = format!("--config {}", config.display());
    cluster.start_as(1, command_with(&cluster, 1, &flags)).await;
    let site = &cluster.sites[0];
    eventually("the gateway's list", async || files_in(&site.path("files/.fermata-nodes")).pop())
        .await;
    site.write("app.yaml", SHOP);
    let error = site.fails("deploy app.yaml --patience 2m");
    assert!(error.contains("gateway.yaml is a file of another node"), "{error}");
}
