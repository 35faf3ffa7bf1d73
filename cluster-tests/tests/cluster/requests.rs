//! Any node takes any request, whichever partition it is for.

use fermata_client::v1::{ListInstancesRequest, ListMessagesRequest};
use futures::TryStreamExt;

use crate::*;

/// Enough to spread over the partitions.
const MANY: u64 = 12;

#[tokio::test(flavor = "multi_thread")]
async fn a_key_gets_its_first_answer_from_every_node() {
    let cluster = shop(3, 3, "").await;
    for number in 0..MANY {
        for (port, field, status) in [("in", "order", 202), ("ask", "ask", 200)] {
            let mut answers = Vec::new();
            for site in cluster.sites.iter().cycle().skip(number as usize).take(3) {
                let response =
                    post(site, port, &number.to_string(), json!({ field: number })).await;
                assert_eq!(response.status(), status);
                answers.push(response.text().await.unwrap());
            }
            assert!(answers.iter().all(|it| *it == answers[0]), "{answers:?}");
        }
    }
    assert_eq!(post(&cluster.sites[1], "in", "0", json!({ "order": 1 })).await.status(), 422);
    publish_each(&cluster.sites[2].client(), "paid", 0..MANY).await;
    assert_shipped(&cluster, &cluster.client(), 0..MANY).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn instances_are_listed_in_order_and_steered() {
    let cluster = shop(3, 3, "").await;
    let clients = Vec::from_iter(cluster.sites.iter().map(Site::client));
    publish_each(&clients[0], "order", 0..MANY).await;
    let request = ListInstancesRequest { page_size: 5, ..Default::default() };
    let instances: Vec<_> = clients[1].list_instances(request).try_collect().await.unwrap();
    assert_eq!(instances.len() as u64, MANY);
    assert!(instances.is_sorted_by(|a, b| a.id < b.id));
    assert_eq!(listed(&cluster.sites[2], "instances --key 7").len(), 1);

    for instance in &instances {
        clients[0].suspend_instance(&instance.id).await.unwrap();
        let shown = clients[2].get_instance(&instance.id).await.unwrap();
        assert_eq!(shown.variables[0].name, "order");
    }
    assert_eq!(listed(&cluster.sites[1], "resume --all").len() as u64, MANY);
    publish_each(&clients[2], "paid", 0..MANY / 2).await;
    assert_shipped(&cluster, &clients[0], 0..MANY / 2).await;
    assert_eq!(listed(&cluster.sites[2], "terminate --all --live").len() as u64, MANY / 2);
    assert_eq!(listed(&cluster.sites[0], "instances --state terminated").len() as u64, MANY / 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn messages_are_listed_in_order_and_steered() {
    let cluster = shop(3, 3, "").await;
    let clients = Vec::from_iter(cluster.sites.iter().map(Site::client));
    publish_each(&clients[0], "stray", 0..MANY).await;
    let request = ListMessagesRequest { page_size: 5, ..Default::default() };
    let messages: Vec<_> = clients[1].list_messages(request).try_collect().await.unwrap();
    assert_eq!(messages.len() as u64, MANY);
    assert!(messages.is_sorted_by(|a, b| a.id < b.id));

    for message in &messages[..6] {
        assert_holds(
            &cluster.sites[2].succeeds(&format!("message {} --body", message.id)),
            "stray",
        );
        clients[1].terminate_message(&message.id).await.unwrap();
    }
    let subscribed = SHOP.replace("message.type == 'Note'", "message.type == 'Stray'");
    cluster.sites[1].write("app.yaml", subscribed);
    cluster.sites[1].succeeds("deploy app.yaml");
    cluster.sites[2].succeeds("resume --all");
    until_idle(&clients[0]).await;
    assert_eq!(delivered(&cluster.sites[0], "notes").len() as u64, MANY - 6);
    assert_eq!(listed(&cluster.sites[0], "messages").len(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn work_in_any_partition_stops_a_deployment_that_would_strand_it() {
    let cluster = shop(3, 3, "").await;
    let (client, stranding) = (cluster.client(), SHOP.replace(" out", " away"));
    for order in 0..6 {
        let site = &cluster.sites[order as usize % 3];
        publish(&client, json!({ "order": order })).await;
        site.write("app.yaml", &stranding);
        assert_fails(site, "deploy app.yaml", 1, "out");
        assert_fails(site, "undeploy shop", 1, "instance");
        publish(&client, json!({ "paid": order })).await;
        until_idle(&client).await;
    }
    assert_eq!(listed(&cluster.sites[1], "deploy app.yaml")[0]["version"], 2);
    cluster.sites[2].succeeds("undeploy shop");
    assert_eq!(post(&cluster.sites[0], "in", "k", json!({ "order": 1 })).await.status(), 404);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_port_stops_in_every_partition() {
    let cluster = shop(3, 3, "").await;
    cluster.sites[1].succeeds("port stop shop/notes");
    publish_each(&cluster.client(), "note", 0..MANY).await;
    assert_eq!(listed(&cluster.sites[2], "messages --state queued").len() as u64, MANY);
    cluster.sites[2].succeeds("port stop shop/in");
    for (number, site) in cluster.sites.iter().cycle().take(12).enumerate() {
        let response = post(site, "in", &number.to_string(), json!({ "note": 0 })).await;
        assert_unavailable(response, "PortStopped").await;
    }
    assert_eq!(delivered(&cluster.sites[0], "notes").len(), 0);
    cluster.sites[0].succeeds("port start shop/notes");
    until_idle(&cluster.client()).await;
    assert_eq!(delivered(&cluster.sites[0], "notes").len() as u64, MANY);
}
