//! Nodes join, leave, lose their disks, and are left alone.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::*;

fn add(cluster: &Cluster, through: usize, index: usize) {
    let address = cluster.peer_address(index);
    cluster.sites[through].succeeds(&format!("cluster add n{index}={address}"));
}

fn replicas_at(site: &Site) -> usize {
    files_in(&site.path("fermata-data/partitions")).len()
}

#[tokio::test(flavor = "multi_thread")]
async fn three_grow_to_five_and_shrink_back_under_load() {
    let mut cluster = shop(5, 3, "").await;
    let (client, is_over) = (cluster.client(), Arc::new(AtomicBool::new(false)));
    publish_each(&client, "order", 0..20).await;
    let load = tokio::spawn({
        let (client, is_over) = (client.clone(), is_over.clone());
        async move {
            let mut paid = 0;
            while !is_over.load(Ordering::Relaxed) {
                publish(&client, json!({ "order": paid + 20 })).await;
                publish(&client, json!({ "paid": paid })).await;
                paid += 1;
            }
            paid
        }
    });

    for index in [3, 4] {
        cluster.start(index).await;
        add(&cluster, index - 3, index);
    }
    cluster.settled().await;
    assert_eq!(cluster.status(4).await.unwrap().members.len(), 5);
    assert!(cluster.sites.iter().all(|site| replicas_at(site) > 0));

    // One leaves while it runs, and one after it has died.
    cluster.sites[2].succeeds("cluster remove n0");
    let is_empty = async || (replicas_at(&cluster.sites[0]) == 0).then_some(());
    eventually("the replicas that have moved to be deleted", is_empty).await;
    assert!(cluster.nodes[0].take().unwrap().stop().await.success());
    cluster.kill(1);
    cluster.sites[3].succeeds("cluster remove n1");
    cluster.settled().await;
    assert_eq!(cluster.status(2).await.unwrap().members.len(), 3);

    is_over.store(true, Ordering::Relaxed);
    let paid = load.await.unwrap();
    cluster.kill(2);
    publish_each(&client, "paid", paid..paid + 20).await;
    assert_shipped(&cluster, &client, 0..paid + 20).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wiped_node_rejoins_by_a_snapshot() {
    let mut cluster = shop(3, 3, "--partitions 1").await;
    let client = cluster.client();
    publish_each(&client, "order", 0..10).await;
    let first_segments = Vec::from_iter(cluster.sites.iter().map(|site| {
        let segments = files_in(&site.path("fermata-data/partitions/0/log")).into_iter();
        segments.max_by_key(|path| path.metadata().unwrap().len()).unwrap()
    }));
    let noise = cluster_tests::noise(4 << 20);
    for number in 0..24 {
        publish(&client, json!({ "ballast": format!("{number}{noise}") })).await;
    }
    let is_purged = async || first_segments.iter().all(|it| !it.exists()).then_some(());
    eventually("the logs to be purged", is_purged).await;

    cluster.wipe(0);
    publish_each(&client, "order", 10..20).await;

    // With no room, it refuses the snapshot and stays up.
    cluster.start_as(0, command_with(&cluster, 0, "--min-free-disk 1000PiB")).await;
    logs(&cluster.sites[0], "snapshot_refused").await;
    let status = cluster.status(0).await.unwrap();
    assert_eq!(status.members[0].state(), fermata_client::v1::MemberState::LowOnDisk);
    assert!(
        files_in(&cluster.sites[0].path("fermata-data/partitions"))
            .iter()
            .all(|replica| { !replica.join("snapshots/state.snapshot").exists() })
    );
    cluster.kill(0);
    cluster.start(0).await;
    cluster.settled().await;

    // From here on, the data must come from the snapshot that it was sent.
    cluster.kill(1);
    publish_each(&client, "paid", 0..1).await;
    until_idle(&client).await;
    cluster.kill(0);
    cluster.kill(2);
    cluster.sites[0].succeeds("cluster recover --yes");
    cluster.start(0).await;
    publish_each(&client, "paid", 1..20).await;
    assert_shipped(&cluster, &client, 0..20).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_survivor_is_recovered_and_gets_new_peers() {
    let mut cluster = shop(3, 3, "").await;
    // With one node away, the survivor has everything that is acknowledged.
    cluster.kill(2);
    let client = cluster.sites[0].client();
    publish_each(&client, "order", 0..24).await;
    publish_each(&client, "paid", 0..1).await;
    until_idle(&client).await;
    cluster.kill(0);
    cluster.kill(1);

    let output = cluster.sites[0].fermata("cluster recover --yes").output().unwrap();
    assert!(output.status.success());
    assert_holds(&String::from_utf8_lossy(&output.stderr), "the data of n1, n2 cannot return");
    cluster.start(0).await;
    publish_each(&client, "paid", 1..12).await;

    let left_behind = cluster.command(1).output().unwrap();
    assert_eq!(left_behind.status.code(), Some(1));
    assert_holds(&String::from_utf8_lossy(&left_behind.stderr), "recovered without this node");
    cluster.wipe(1);
    cluster.wipe(2);
    for index in [1, 2] {
        cluster.start(index).await;
        add(&cluster, 0, index);
    }
    cluster.settled().await;
    cluster.kill(0);
    publish_each(&cluster.client(), "paid", 12..24).await;
    assert_shipped(&cluster, &cluster.client(), 0..24).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lone_node_grows_into_a_cluster() {
    let mut cluster = unstarted(3, 1, "").await;
    let (client, lone) = (cluster.client(), cluster.sites[0].start("node --files files").await);
    deploy(&cluster.sites[0]);
    publish_each(&client, "order", 0..10).await;
    let too_soon = format!("cluster add n1={}", cluster.peer_address(1));
    assert_fails(&cluster.sites[0], &too_soon, 1, "restart it with --name and --peer-listen");
    assert_fails(&cluster.sites[0], "cluster remove node", 1, "the last member");
    assert!(lone.stop().await.success());

    cluster.start(0).await;
    for index in [1, 2] {
        cluster.start(index).await;
        add(&cluster, 0, index);
    }
    cluster.settled().await;
    cluster.kill(0);
    publish_each(&client, "paid", 0..10).await;
    assert_shipped(&cluster, &client, 0..10).await;
}
