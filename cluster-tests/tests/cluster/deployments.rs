//! Deployments that remove something, while work starts in every partition.

use std::collections::BTreeMap;

use cluster_tests::eventually;
use fermata_client::v1::{InstanceState, ListInstancesRequest};
use futures::TryStreamExt;
use serde_json::json;

use crate::{publish, unstarted};

const HEAD: &str = "
application: shop
messages: { Order: { format: json, promote: { Id: body.id } } }
orchestrations:
  sell:
    correlations: { id: [Id] }
    steps:
      - { receive: Order, as: order, initialize: id }
      - delay: 20ms
      - { send: order, port: PORT }
ports:
  in: { receive: api }
  PORT: { send: discard }
";

/// Each version removes the port that the instances of the one before it need.
fn version(number: u32) -> BTreeMap<String, bytes::Bytes> {
    [("app.yaml".into(), HEAD.replace("PORT", &format!("out{number}")).into())].into()
}

#[tokio::test(flavor = "multi_thread")]
async fn work_that_starts_during_a_deployment_stops_it_or_runs_on_the_new_version() {
    const ROUNDS: u32 = 40;
    let mut cluster = unstarted(3, 3, "").await;
    cluster.found().await;
    let client = cluster.client();
    client.deploy(version(0), BTreeMap::new()).await.unwrap();

    for round in 1..=ROUNDS {
        // The order comes a little later in each round, and so meets each step of a deployment.
        let order = async {
            for _ in 0..round % 10 {
                client.list_causes("").await.unwrap();
            }
            publish(&client, json!({ "id": round })).await
        };
        let (deployed, _) = tokio::join!(client.deploy(version(round), BTreeMap::new()), order);
        client.await_idle().await.unwrap();
        if let Err(refusal) = deployed {
            assert!(refusal.to_string().contains("would strand work"), "{refusal}");
            client.deploy(version(round), BTreeMap::new()).await.unwrap();
        }
    }
    let instances = client.list_instances(ListInstancesRequest::default());
    let instances: Vec<_> = instances.try_collect().await.unwrap();
    let completed = instances.iter().filter(|it| it.state() == InstanceState::Completed);
    assert_eq!(completed.count() as u32, ROUNDS, "{instances:#?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deployment_that_loses_its_leader_holds_nothing_up() {
    let mut cluster = unstarted(3, 3, "").await;
    cluster.found().await;
    let client = cluster.client();
    client.deploy(version(0), BTreeMap::new()).await.unwrap();
    let deployer = client.clone();
    let deploying = tokio::spawn(async move {
        for number in 1.. {
            deployer.deploy(version(number), BTreeMap::new()).await.ok();
        }
    });
    let is_under_way =
        async || (client.list_applications().await.ok()?[0].version > 3).then_some(());
    eventually("a few deployments", is_under_way).await;
    let leader = client.get_status().await.unwrap().partitions[0].leader.clone();
    cluster.kill(leader.map_or(0, |name| name[1..].parse().unwrap()));
    deploying.abort();

    for id in 0..12 {
        publish(&client, json!({ "id": id })).await;
    }
    client.await_idle().await.unwrap();
    let counts = client.list_applications().await.unwrap()[0].counts.unwrap();
    assert_eq!((counts.instances_completed, counts.messages_delivered), (12, 12));
}
