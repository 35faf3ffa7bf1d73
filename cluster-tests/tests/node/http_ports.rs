//! The `http` send port, against a partner on loopback.

use std::fs;
use std::path::Path;
use std::time::Duration;

use cluster_tests::Answer::{Hang, Status, WithBody, WithHeader};
use cluster_tests::{Node, Partner, Site, files_in};
use serde_json::json;

use crate::{assert_holds, delivered, listed, lists, node_with, publish, site, text, until_idle};

/// An application that sends whatever it gets to the port `out`. `HOST` stands for the partner.
fn relay(partner: &Partner, options: &str) -> String {
    let definition = format!(
        "
application: relay
messages:
  Note: {{ format: json }}
ports:
  in: {{ receive: api }}
  out: {{ send: http, filter: true, {options} }}
"
    );
    definition.replace("HOST", &partner.address.to_string())
}

async fn relaying(options: &str) -> (Node, Site, Partner) {
    let (site, partner) = (site(), Partner::start().await);
    (node_with(&site, &relay(&partner, options), "").await, site, partner)
}

/// Publishes each body, and waits until all are delivered or suspended.
async fn send(site: &Site, bodies: &[impl AsRef<str>]) {
    for body in bodies {
        publish(site, "relay/in", body.as_ref()).await;
    }
    until_idle(site).await;
}

fn reasons(site: &Site) -> Vec<String> {
    listed(site, "messages").iter().map(|message| text(message, "reason").to_owned()).collect()
}

async fn assert_retries_only(retry: &str, retried: &[u16], failed: &[u16]) {
    let (_node, site, partner) = relaying(&format!("url: 'http://HOST/', retry: {retry}")).await;
    for status in retried.iter().chain(failed) {
        let body = status.to_string();
        partner.script(&body, [WithHeader(*status, "location", "/moved")]);
        send(&site, &[&body]).await;
        let attempts = if retried.contains(status) { 2 } else { 1 };
        assert_eq!(partner.requests_with(&body).len(), attempts, "{status}");
    }
    let reason = |status| format!("DeliveryFailed: port relay/out: the answer was {status}");
    assert_eq!(reasons(&site), failed.iter().map(reason).collect::<Vec<_>>());
}

#[tokio::test]
async fn only_passing_trouble_is_retried_and_no_redirect_is_followed() {
    assert_retries_only("{ interval: 1ms }", &[408, 425, 429, 500, 503], &[307, 400, 404]).await;
}

#[tokio::test]
async fn a_port_can_choose_the_statuses_to_retry() {
    assert_retries_only("{ interval: 1ms, statuses: [409] }", &[409], &[503]).await;
}

#[tokio::test]
async fn a_retry_comes_no_sooner_than_the_partner_asks() {
    let (_node, site, partner) = relaying("url: 'http://HOST/', retry: { interval: 1ms }").await;
    let past = WithHeader(503, "retry-after", "Sun, 06 Nov 1994 08:49:37 GMT");
    partner.script("1", [WithHeader(429, "retry-after", "1"), past]);
    send(&site, &["1"]).await;
    let [first, second, _] = &partner.requests()[..] else { panic!("three attempts") };
    // Engine time is in whole milliseconds.
    assert!(second.at - first.at >= Duration::from_millis(999));
}

#[tokio::test]
async fn a_silent_partner_times_out() {
    let options = "url: 'http://HOST/', timeout: 200ms, retry: { count: 1, interval: 1ms }";
    let (_node, site, partner) = relaying(options).await;
    partner.script("1", [Hang; 2]);
    send(&site, &["1"]).await;
    assert_eq!(reasons(&site), ["DeliveryFailed: port relay/out: it took over 200ms (2 attempts)"]);
}

#[tokio::test]
async fn the_backup_takes_over_when_retries_run_out() {
    let options = "url: 'http://HOST/', retry: { count: 1, interval: 1ms }, \
                   backup: { send: file, folder: spare }";
    let (_node, site, partner) = relaying(options).await;
    partner.script("1", [Status(500); 2]);
    send(&site, &["1", "2"]).await;
    assert_eq!(partner.requests().len(), 3);
    assert_eq!((delivered(&site, "spare"), reasons(&site)), (vec!["1".to_owned()], vec![]));
}

#[tokio::test]
async fn a_suspended_message_holds_back_only_its_own_key() {
    let options =
        "url: 'http://HOST/', retry: { interval: 1ms }, ordered: { by: 'message.body % 2' }";
    let (node, site, partner) = relaying(options).await;
    partner.script("1", [Status(400)]);
    partner.script("2", [Status(503)]);
    for body in ["1", "2", "3", "4", "5", "6"] {
        publish(&site, "relay/in", body).await;
    }
    let sent = |parity: u64| -> Vec<(u64, u64)> {
        let requests = partner.requests().into_iter();
        let pairs = requests
            .map(|it| (it.body.parse().unwrap(), it.header("fermata-sequence").parse().unwrap()));
        pairs.filter(|(body, _)| body % 2 == parity).collect()
    };
    lists::<1>(&site, "messages --state suspended").await;
    lists::<3>(&site, "messages").await;
    assert_eq!(sent(1).len(), 1);
    node.kill();

    let _node = site.start("node").await;
    site.succeeds("resume --all");
    send(&site, &["7"]).await;
    for (sent, bodies) in [(sent(0), &[2, 2, 4, 6][..]), (sent(1), &[1, 1, 3, 5, 7])] {
        assert_eq!(sent.iter().map(|it| it.0).collect::<Vec<_>>(), bodies);
        assert!(
            sent.windows(2).all(|it| it[0].0.cmp(&it[1].0) == it[0].1.cmp(&it[1].1)),
            "{sent:?}"
        );
    }
}

#[tokio::test]
async fn values_from_a_message_stay_values_in_the_url_and_the_headers() {
    let options = "method: PUT, url: 'http://HOST/notes/${message.body.id}?q=${message.body.id}', \
                   headers: { X-Title: '${message.body.title}' }";
    let (_node, site, partner) = relaying(options).await;
    let note = json!({ "id": "a/b?c&d#é 1%", "title": "one\r\nX-Other: two" }).to_string();
    send(&site, &[&*note, r#"{"id": "..", "title": ""}"#]).await;
    let [request] = &partner.requests()[..] else { panic!("one request") };
    let id = "a%2Fb%3Fc%26d%23%C3%A9%201%25";
    assert_eq!(request.target, format!("/notes/{id}?q={id}"));
    assert_eq!((request.method.as_str(), &request.body), ("PUT", &note));
    assert_eq!(request.header("content-type"), "application/json");
    assert_eq!(request.header("x-title"), "one  X-Other: two");
    assert_holds(&reasons(&site)[0], r#"a part of its path would be "..""#);
}

#[tokio::test]
async fn a_message_chooses_only_among_the_ports_hosts() {
    let (_node, site, partner) = relaying("url: '${message.body}', hosts: ['HOST']").await;
    let other = Partner::start().await;
    send(&site, &[&partner, &other].map(|it| format!("\"{}/hook?a=1\"", it.url()))).await;
    assert_eq!(partner.requests()[0].target, "/hook?a=1");
    assert!(other.requests().is_empty());
    assert_holds(&reasons(&site)[0], &format!("{}, which is not in the port's", other.address));
}

fn assert_nowhere_in(path: &Path, secret: &str) {
    files_in(path).iter().for_each(|inner| assert_nowhere_in(inner, secret));
    if path.is_file() {
        assert!(!String::from_utf8_lossy(&fs::read(path).unwrap()).contains(secret), "{path:?}");
    }
}

#[tokio::test]
async fn a_secret_is_sent_but_never_stored_shown_or_logged() {
    let (site, partner) = (site(), Partner::start().await);
    let options = r#"url: "http://HOST/?key=${secret('KEY')}", retry: { count: 1, interval: 1ms },
                     headers: { Authorization: "Bearer ${secret('KEY')}" }"#;
    let mut command = site.fermata("node");
    command.env("FERMATA_SECRET_KEY", "open/sesame\n");
    let node = Node::start(&site, command).await;
    site.write("app.yaml", relay(&partner, options));
    site.succeeds("deploy app.yaml");
    partner.script("1", [WithBody(500, "open/sesame is wrong, in /?key=open%2Fsesame"); 2]);
    send(&site, &["1", "2"]).await;

    let request = &partner.requests()[0];
    assert_eq!(request.target, "/?key=open%2Fsesame");
    assert_eq!(request.header("authorization"), "Bearer open/sesame");
    assert_holds(&reasons(&site)[0], "*** is wrong, in /?key=***");
    for command in ["apps --json", "ports --json", "messages --json"] {
        assert!(!site.succeeds(command).contains("sesame"), "{command}");
    }
    assert!(node.stop().await.success());
    assert_nowhere_in(&site.path(""), "sesame");

    let _node = site.start("node").await;
    assert_holds(&site.fails("resume --all"), "1 suspended again");
    assert_holds(&reasons(&site)[0], "FERMATA_SECRET_KEY");
}

#[tokio::test]
async fn a_stopped_port_keeps_queueing_across_a_kill() {
    let (node, site, partner) = relaying("url: 'http://HOST/'").await;
    site.succeeds("port stop relay/out");
    publish(&site, "relay/in", "1").await;
    node.kill();

    let _node = site.start("node").await;
    publish(&site, "relay/in", "2").await;
    let [_, out] = lists(&site, "ports").await;
    assert_eq!(json!([out["state"], out["queued"], out["in_flight"]]), json!(["stopped", 2, 0]));
    assert!(partner.requests().is_empty());
    site.succeeds("port start relay/out");
    until_idle(&site).await;
    assert_eq!((partner.requests().len(), reasons(&site)), (2, vec![]));
}

#[tokio::test]
async fn a_request_cut_short_by_a_kill_is_sent_again_with_its_key() {
    let (node, site, partner) = relaying("url: 'http://HOST/', timeout: 1h").await;
    partner.script("1", [Hang]);
    publish(&site, "relay/in", "1").await;
    partner.receives(1).await;
    node.kill();

    let _node = site.start("node").await;
    let requests = partner.receives(2).await;
    assert_eq!(requests[0].header("idempotency-key"), requests[1].header("idempotency-key"));
}

const PAYMENTS: &str = "
application: payments
messages:
  Payment: { format: json }
ports:
  in: { receive: api }
  bank: { send: http, url: 'URL', reply: Payment, delivery: at_most_once, timeout: 1h }
orchestrations:
  pay:
    steps:
      - { receive: Payment, as: payment }
      - scope: none
        steps:
          - { request: payment, port: bank, as: receipt }
        catch:
          - fault: DeliveryInDoubt
            as: error
            steps:
              - terminate: ask the bank after ${error.type}
";

#[tokio::test]
async fn an_at_most_once_request_cut_short_by_a_kill_is_in_doubt() {
    let (site, partner) = (site(), Partner::start().await);
    let node = node_with(&site, &PAYMENTS.replace("URL", &partner.url()), "").await;
    partner.script("1", [Hang]);
    publish(&site, "payments/in", "1").await;
    partner.receives(1).await;
    node.kill();

    let _node = site.start("node").await;
    publish(&site, "payments/in", "2").await;
    until_idle(&site).await;
    let [first, second] = lists(&site, "instances").await;
    assert_eq!([&first["state"], &second["state"]], ["terminated", "completed"]);
    assert_holds(text(&first, "reason"), "ask the bank after DeliveryInDoubt");
    assert_eq!((partner.requests_with("1").len(), reasons(&site)), (1, vec![]));
}
