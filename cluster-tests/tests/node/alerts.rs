//! Alerts on a node, across partitions and restarts. `behaviour/alerts` has their timing.

use cluster_tests::Partner;
use serde_json::{Value, json};

use crate::{listed, lists, node_with, publish, site};

fn watched(partner: &Partner) -> String {
    format!(
        "application: app
messages: {{ Job: {{ format: json }} }}
ports:
  in: {{ receive: api }}
  drop: {{ receive: file, folder: drop }}
  pager: {{ send: http, url: '{}', filter: \"message.type == 'FermataAlert'\" }}
orchestrations:
  job: {{ steps: [{{ receive: Job }}, {{ suspend: look }}] }}",
        partner.url()
    )
}

async fn alerts(partner: &Partner, count: usize) -> Value {
    let bodies = partner
        .receives(count)
        .await
        .into_iter()
        .map(|it| serde_json::from_str::<Value>(&it.body).unwrap());
    bodies.map(|it| json!([it["kind"], it["place"], it["count"]])).collect()
}

#[tokio::test]
async fn many_suspensions_in_many_partitions_make_one_alert_and_one_recovery() {
    let (site, partner) = (site(), Partner::start().await);
    let node = node_with(&site, &watched(&partner), "--partitions 3 --alert-delay 1h").await;
    for _ in 0..30 {
        publish(&site, "app/in", "{}").await;
    }
    lists::<30>(&site, "instances --state suspended").await;
    node.kill();
    let node = site.start("node --alert-delay 100ms").await;
    partner.receives(1).await;
    lists::<0>(&site, "messages").await;
    node.kill();

    let _node = site.start("node --alert-delay 100ms").await;
    assert_eq!(listed(&site, "resume --all").len(), 30);
    let place = "orchestration app/job";
    assert_eq!(
        alerts(&partner, 2).await,
        json!([["suspended", place, 30], ["recovered", place, 0]])
    );
}

#[tokio::test]
async fn a_port_that_fails_and_recovers_is_told_of() {
    let (site, partner) = (site(), Partner::start().await);
    site.write("drop", "not a folder");
    let _node = node_with(&site, &watched(&partner), "--alert-delay 100ms").await;
    partner.receives(1).await;
    std::fs::remove_file(site.path("drop")).unwrap();
    assert_eq!(
        alerts(&partner, 2).await,
        json!([["failing", "port app/drop", 0], ["recovered", "port app/drop", 0]])
    );
}
