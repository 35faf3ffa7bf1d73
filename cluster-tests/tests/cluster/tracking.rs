//! What is tracked outlasts its leader, and its cluster.

use cluster_tests::Site;
use serde_json::json;

use crate::{delivered, listed, publish_each, shop, site, unstarted, until_idle};

fn assert_all_is_tracked(site: &Site) {
    for order in 0..12 {
        let rows = listed(site, &format!("track {order} --patience 2m"));
        let mut states = Vec::from_iter(rows.iter().map(|it| it["state"].as_str().unwrap()));
        states.sort_unstable();
        assert_eq!(states, ["completed", "consumed", "consumed"], "{order}");
        let id = rows.iter().find(|it| it["type"] == "Order").unwrap()["id"].as_str().unwrap();
        assert_eq!(
            site.succeeds(&format!("message {id} --body --patience 2m")),
            json!({ "order": order }).to_string()
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn trails_survive_a_failover_and_a_restore() {
    let (mut old, kept) = (shop(3, 3, "").await, site());
    let client = old.client();
    publish_each(&client, "order", 0..12).await;
    old.kill(0);
    publish_each(&client, "paid", 0..12).await;
    until_idle(&client).await;
    old.start(0).await;
    old.settled().await;
    old.kill(1);
    assert_all_is_tracked(&old.sites[0]);
    old.sites[2].succeeds(&format!("backup {} --patience 2m", kept.path("backup").display()));
    drop(old);

    let mut new = unstarted(3, 3, "").await;
    new.found().await;
    new.sites[2].succeeds(&format!("restore {}", kept.path("backup").display()));
    assert_all_is_tracked(&new.sites[1]);
    new.sites[1].succeeds("port start --all");
    new.sites[1].succeeds("resend --all --port out");
    until_idle(&new.client()).await;
    assert_eq!(delivered(&new.sites[0], "out").len(), 12);
}
