//! `--min-free-disk`, set higher than any disk.

use fermata_client::v1::MemberState;

use crate::*;

async fn restart_low(cluster: &mut Cluster, index: usize) {
    cluster.kill(index);
    cluster.start_as(index, command_with(cluster, index, "--min-free-disk 1000PiB")).await;
    eventually("the node to be seen as low on disk", async || {
        let status = cluster.status(0).await?;
        (status.members[index].state() == MemberState::LowOnDisk).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_majority_that_is_low_refuses_only_new_messages() {
    let mut cluster = shop(3, 3, "").await;
    let client = cluster.client();
    restart_low(&mut cluster, 1).await;
    assert_eq!(events(&cluster.sites[1], "low_disk").len(), 1);
    cluster.sites[0].succeeds("port stop shop/out");
    publish_each(&client, "remind", 0..6).await;
    let stray = publish(&client, json!({ "stray": 1 })).await;

    restart_low(&mut cluster, 2).await;
    for (number, site) in cluster.sites.iter().enumerate() {
        let is_refusing = async || (get(site, "/readyz").await.status() == 503).then_some(());
        eventually("the node to be unready", is_refusing).await;
        let response = post(site, "in", &number.to_string(), json!({ "note": 1 })).await;
        assert_unavailable(response, "LowDisk").await;
    }
    cluster.sites[0].write("files/drop/note.json", r#"{"note": 2}"#);
    cluster.sites[0].succeeds(&format!("terminate {stray}"));
    cluster.sites[0].succeeds("port start shop/out");
    let has_shipped = async || (delivered(&cluster.sites[0], "out").len() == 6).then_some(());
    eventually("the timers to fire", has_shipped).await;
    assert!(cluster.sites[0].path("files/drop/note.json").exists());

    cluster.kill(2);
    cluster.start(2).await;
    publish(&client, json!({ "note": 3 })).await;
    until_idle(&client).await;
    assert_eq!(delivered(&cluster.sites[0], "notes").len(), 2);
}
