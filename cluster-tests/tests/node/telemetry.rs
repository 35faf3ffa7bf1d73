//! What one node tells a collector, and its log.

use cluster_tests::{Answer, Collector, Node, Partner, Refusal, Site, eventually};
use fermata_client::v1::PublishRequest;
use tokio::net::TcpListener;

use crate::{assert_holds, lists, node_with, publication, publish, site, until_idle};

const TRACEPARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

async fn relay(site: &Site, partner: &Partner, flags: &str) -> Node {
    let definition = format!(
        "application: a
messages: {{ A: {{ format: json }} }}
ports:
  in: {{ receive: api }}
  out: {{ send: http, url: '{}', filter: message.body.to == 'partner', retry: {{ count: 1, interval: 1ms }} }}
orchestrations:
  add:
    steps:
      - {{ receive: A, as: a, filter: message.body.to == 'sum' }}
      - set: {{ n: '${{int(a.body.note)}}' }}",
        partner.url()
    );
    node_with(site, &definition, flags).await
}

#[tokio::test(flavor = "multi_thread")]
async fn spans_and_metrics_reach_a_collector_by_either_protocol() {
    for protocol in ["http/protobuf", "grpc"] {
        let (site, partner, collector) = (site(), Partner::start().await, Collector::start().await);
        let flags = format!(
            "--otlp-endpoint {} --otlp-protocol {protocol} --otlp-interval 50ms --otlp-headers key=a%20b",
            collector.url
        );
        let _node = relay(&site, &partner, &flags).await;
        publish(&site, "a/in", r#"{"to": "partner"}"#).await;
        let has_all = async || {
            let received = collector.received.lock();
            let has = |name| received.metrics.iter().any(|it| it.name == name);
            let has_metrics = has("fermata_messages_delivered") && has("fermata_commit_seconds");
            <[_; 2]>::try_from(received.spans.clone()).ok().filter(|_| has_metrics)
        };
        let [arrival, attempt] = eventually("two spans and the metrics", has_all).await;
        assert_eq!([&arrival.name, &attempt.name], ["receive a/in", "send a/out"]);
        assert_eq!((arrival.parent_span_id, attempt.parent_span_id), (vec![], arrival.span_id));
        assert_eq!(collector.received.lock().headers["key"], "a b");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_busy_collector_is_asked_again_and_what_it_refuses_is_counted() {
    for protocol in ["http/protobuf", "grpc"] {
        let (site, collector) = (site(), Collector::start().await);
        let definition = "application: a
messages: { A: { format: json } }
ports: { in: { receive: api } }";
        let flags = format!("--otlp-endpoint {} --otlp-protocol {protocol}", collector.url);
        let _node = node_with(&site, definition, &flags).await;
        // Nothing subscribes, so each message has one span. The counts are of all so far.
        for (script, taken, dropped) in [
            (vec![Refusal::Status(503), Refusal::Status(503)], 1, 0),
            (vec![Refusal::OneSpan], 1, 1),
            (vec![Refusal::Status(307)], 1, 2),
            (vec![Refusal::Status(400)], 1, 3),
            (vec![], 2, 3),
        ] {
            collector.received.lock().script = script.into();
            publish(&site, "a/in", "1").await;
            let is_counted = async || {
                let metrics = reqwest::get(site.url("/metrics")).await.ok()?.text().await.ok()?;
                let has_dropped =
                    metrics.contains(&format!("fermata_spans_dropped_total {dropped}\n"));
                (has_dropped && collector.received.lock().spans.len() == taken).then_some(())
            };
            eventually(&format!("{taken} taken and {dropped} dropped by {protocol}"), is_counted)
                .await;
        }
        assert_holds(&site.log(), "it has rejected 1: too old");
        assert_eq!(site.log().matches("otlp_failed").count(), 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_flag_replaces_the_headers_of_the_standard_variable() {
    for protocol in ["http/protobuf", "grpc"] {
        let (site, collector) = (site(), Collector::start().await);
        let mut command = site.fermata(&format!(
            "node --otlp-endpoint {} --otlp-protocol {protocol} --otlp-interval 50ms --otlp-headers key=flag",
            collector.url
        ));
        command.env("OTEL_EXPORTER_OTLP_HEADERS", "key=variable,other=variable");
        let _node = Node::start(&site, command).await;
        let key = async || collector.received.lock().headers.get("key").cloned();
        assert_eq!(eventually("the metrics", key).await, "flag");
        assert!(!collector.received.lock().headers.contains_key("other"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn with_no_collector_a_context_is_passed_on_as_it_came() {
    let (site, partner) = (site(), Partner::start().await);
    let _node = relay(&site, &partner, "").await;
    for (traceparent, count) in [(TRACEPARENT, 1), ("00-0-0-01", 2)] {
        let request = publication("a/in", r#"{"to": "partner"}"#);
        site.client()
            .publish(PublishRequest { traceparent: traceparent.into(), ..request })
            .await
            .unwrap();
        partner.receives(count).await;
    }
    let [traced, plain] = partner.requests().try_into().unwrap();
    assert_eq!(traced.header("traceparent"), TRACEPARENT);
    assert!(!plain.headers.contains_key("traceparent"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_collector_that_never_answers_holds_up_nothing() {
    let (site, deaf) = (site(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let busy = "application: a
messages: { A: { format: json } }
ports: { in: { receive: api } }
orchestrations: { spin: { steps: [{ receive: A }, { for_each: range(20000), as: n, steps: [{ set: { m: 1 } }] }] } }";
    let node =
        node_with(&site, busy, &format!("--otlp-endpoint http://{}", deaf.local_addr().unwrap()))
            .await;
    publish(&site, "a/in", "1").await;
    until_idle(&site).await;
    let metrics = reqwest::get(site.url("/metrics")).await.unwrap().text().await.unwrap();
    assert_holds(
        &metrics,
        "fermata_instances_completed_total{application=\"a\",partition=\"0\"} 1",
    );
    assert!(!metrics.contains("fermata_spans_dropped_total 0"), "{metrics}");
    assert!(node.stop().await.success());
}

#[tokio::test(flavor = "multi_thread")]
async fn neither_the_log_nor_a_span_quotes_a_body() {
    let (site, partner, collector) = (site(), Partner::start().await, Collector::start().await);
    let node = relay(&site, &partner, &format!("--otlp-endpoint {}", collector.url)).await;
    let bodies =
        [r#"{"to": "partner"}"#, r#"{"to": "sum", "note": "private"}"#, r#"{"to": "private"}"#];
    partner.script(bodies[0], [Answer::WithBody(500, "private"); 2]);
    for body in bodies {
        publish(&site, "a/in", body).await;
    }
    let [failed, unrouted] = lists(&site, "messages --state suspended").await;
    let [instance] = lists(&site, "instances --state suspended").await;
    [failed, unrouted, instance].iter().for_each(|it| assert_holds(&it.to_string(), "private"));
    node.stop().await;
    let (log, spans) = (site.log(), format!("{:?}", collector.received.lock().spans));
    for told in [log, spans] {
        assert_holds(&told, "the answer was 500");
        assert_holds(&told, "ExpressionError");
        assert!(!told.contains("private"), "{told}");
    }
}
