//! Founding a cluster, and the cases in which that must not happen.

use std::collections::BTreeSet;

use fermata_client::v1::NodeState;

use crate::*;

#[tokio::test(flavor = "multi_thread")]
async fn founders_start_in_any_order_and_share_the_lead() {
    for [first, second, last] in [[2, 1, 0], [0, 2, 1]] {
        let mut cluster = unstarted(3, 3, "").await;
        cluster.start(first).await;
        cluster.start(second).await;
        logs(&cluster.sites[first], &format!("waiting for n{last} to found or join")).await;
        assert_eq!(get(&cluster.sites[first], "/readyz").await.status(), 503);
        cluster.start(last).await;
        cluster.settled().await;
        let partitions = cluster.status(last).await.unwrap().partitions;
        assert!(partitions.iter().all(|it| it.replicas.len() == 3));
        assert_eq!(BTreeSet::from_iter(partitions.iter().map(|it| &it.replicas[0])).len(), 3);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn founders_that_disagree_say_so() {
    let mut cluster = unstarted(2, 2, "").await;
    cluster.start(0).await;
    cluster.start_as(1, command_with(&cluster, 1, "--replicas 5")).await;
    logs(
        &cluster.sites[0],
        "cannot found a cluster: n1 has --peers n0,n1 --partitions 3 --replicas 5",
    )
    .await;
    assert_eq!(cluster.status(0).await.unwrap().members, []);
}

#[tokio::test(flavor = "multi_thread")]
async fn two_wiped_nodes_found_nothing_beside_a_survivor() {
    let mut cluster = shop(3, 3, "--quorum-timeout 1s").await;
    cluster.kill(2);
    cluster.wipe(0);
    cluster.wipe(1);
    cluster.start(0).await;
    cluster.start(1).await;
    for index in 0..2 {
        reaches(&cluster, index, NodeState::Paused).await;
        assert_eq!(cluster.status(index).await.unwrap().members, []);
    }

    // Nor may the wiped nodes form a quorum with the survivor: they have lost their votes and logs.
    cluster.start(2).await;
    logs(&cluster.sites[0], "rejoining as n0").await;
    logs(&cluster.sites[1], "rejoining as n1").await;
    reaches(&cluster, 2, NodeState::Paused).await;
    for index in 0..3 {
        let status = cluster.status(index).await.unwrap();
        assert!(status.partitions.iter().all(|it| it.leader.is_none()), "{status:?}");
    }

    cluster.kill(2);
    cluster.sites[2].succeeds("cluster recover --yes");
    cluster.start(2).await;
    reaches(&cluster, 2, NodeState::Running).await;
    assert_eq!(listed(&cluster.sites[2], "apps")[0]["name"], "shop");
}

#[tokio::test(flavor = "multi_thread")]
async fn wrong_flags_are_explained() {
    let site = site();
    for (arguments, status, cause) in [
        ("node --peers a", 2, "write NAME=HOST:PORT"),
        ("node --peers a=127.0.0.1", 2, "write NAME=HOST:PORT"),
        ("node --partitions 0", 2, "1..=64"),
        ("node --replicas 0", 2, "1..=9"),
        ("node --pause-initial 0s", 2, "cannot be zero"),
        ("node --gateway", 1, "a --gateway needs --peers"),
        ("cluster recover --yes --data nowhere", 1, "not the data folder of a cluster's member"),
    ] {
        assert_fails(&site, arguments, status, cause);
    }

    let mut cluster = shop(3, 2, "").await;
    let [first, second, absent] = [0, 1, 2].map(|index| cluster.peer_address(index));
    assert_fails(&site, &format!("node --name a --peers a={absent},a={absent}"), 1, "twice");
    assert_fails(&site, &format!("node --peers a={absent}"), 1, "does not name this node");
    for (arguments, cause) in [
        (format!("cluster add n2={absent}"), "start it first"),
        (format!("cluster add n2={second}"), "is named \"n1\""),
        ("cluster remove n7".into(), "there is no member \"n7\", only n0, n1"),
        ("cluster recover --yes".into(), "fermata-data"),
    ] {
        assert_fails(&cluster.sites[0], &arguments, 1, cause);
    }
    cluster.kill(0);
    let renamed = format!("node --name other --peers other={first}");
    assert_fails(&cluster.sites[0], &renamed, 1, "start it with --name n0");
}
