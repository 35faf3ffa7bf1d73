//! Mutual TLS between nodes.

use cluster_tests::Authority;
use fermata_client::v1::NodeState;

use crate::{assert_shipped, deploy, logs, publish_each, reaches, unstarted};

#[tokio::test(flavor = "multi_thread")]
async fn only_a_node_with_the_authoritys_certificate_is_a_peer() {
    let flags = "--peer-cert peer.crt --peer-key peer.key --peer-ca peer.ca --quorum-timeout 2s";
    let (mut cluster, authority) = (unstarted(4, 3, flags).await, Authority::new("ours"));
    cluster.sites.iter().for_each(|site| authority.issue(site, "peer"));
    cluster.found().await;
    deploy(&cluster.sites[0]);

    // It trusts the members, and they do not trust it.
    let trusted = std::fs::read(cluster.sites[3].path("peer.ca")).unwrap();
    Authority::new("theirs").issue(&cluster.sites[3], "peer");
    cluster.sites[3].write("peer.ca", trusted);
    cluster.start(3).await;
    logs(&cluster.sites[3], "cannot reach a peer").await;
    reaches(&cluster, 3, NodeState::Paused).await;
    assert_eq!(cluster.status(3).await.unwrap().members, []);

    authority.issue(&cluster.sites[3], "peer");
    reaches(&cluster, 3, NodeState::Running).await;
    let client = cluster.sites[3].client();
    publish_each(&client, "order", 0..5).await;
    publish_each(&client, "paid", 0..5).await;
    assert_shipped(&cluster, &client, 0..5).await;
}
