//! A partner's requests and its pace, with the work spread over three partitions.

use std::time::Instant;

use cluster_tests::{Partner, eventually};
use serde_json::Value;

use crate::{HTTP, assert_holds, unstarted};

const RATE: usize = 10;
const MESSAGES: usize = 30;

#[tokio::test(flavor = "multi_thread")]
async fn any_node_takes_a_request_once_and_all_partitions_share_the_rate() {
    let (mut cluster, partner) = (unstarted(3, 3, "--secrets .").await, Partner::start().await);
    cluster.found().await;
    let definition = format!(
        r#"
application: shop
messages: {{ Event: {{ format: json }} }}
ports:
  hook: {{ receive: http, path: "/events/{{id}}", id: message.http.path.id }}
  out:
    send: http
    url: {}/${{message.http.headers['X-Shop']}}
    filter: true
    rate: {RATE}/s
  night: {{ send: http, url: "{0}", window: {{ days: {} }}, auth: {{ bearer: "${{secret('KEY')}}" }} }}
"#,
        partner.url(),
        (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(72)).strftime("%A"),
    );
    let site = &cluster.sites[0];
    site.write("app.yaml", definition);
    site.write("KEY", "only here");
    assert_holds(
        &site.succeeds("deploy app.yaml --patience 2m"),
        "the secret KEY is missing on n1, n2",
    );
    assert_holds(&site.succeeds("ports"), "waits for its window until");
    site.succeeds("port stop shop/out");
    for (number, site) in (0..MESSAGES).flat_map(|it| [it, it]).zip(cluster.sites.iter().cycle()) {
        let request =
            HTTP.post(site.url(&format!("/in/shop/events/{number}"))).header("x-shop", "a");
        assert_eq!(request.body(number.to_string()).send().await.unwrap().status(), 202);
    }

    let started = Instant::now();
    site.succeeds("port start shop/out");
    let requests = partner.receives(MESSAGES).await;
    // However slow the machine is, no request may come before its turn.
    for (count, request) in requests.iter().enumerate() {
        assert!((request.at - started).as_millis() as usize + 1 >= count * 1_000 / RATE, "{count}");
        assert_eq!(request.target, "/a");
    }
    let is_done = async || {
        let application: Value = serde_json::from_str(&site.succeeds("apps --json")).unwrap();
        (application["messages"]["queued"] == 0).then_some(())
    };
    eventually("the queue to be empty", is_done).await;
    assert_eq!(partner.requests().len(), MESSAGES);
}
