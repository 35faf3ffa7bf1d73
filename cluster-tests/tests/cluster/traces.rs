//! One trace, from a caller to a partner and a worker.

use std::collections::BTreeSet;

use cluster_tests::{Collector, Partner, eventually};
use tokio::sync::mpsc;

use crate::{HTTP, unstarted};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER: &str = "00f067aa0ba902b7";

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_trace_crosses_partitions_and_a_restart() {
    let (partner, collector) = (Partner::start().await, Collector::start().await);
    let flags = format!("--partitions 4 --otlp-endpoint {}", collector.url);
    let mut cluster = unstarted(1, 1, &flags).await;
    cluster.found().await;
    let definition = format!(
        "application: shop
messages:
  Order: {{ format: json, when: has(body.order), promote: {{ Id: body.order }} }}
  Payment: {{ format: json, when: has(body.paid), promote: {{ Id: body.paid }} }}
ports:
  in: {{ receive: api }}
  bank: {{ send: http, url: '{}' }}
  pack: {{ send: worker }}
orchestrations:
  sell:
    correlations: {{ id: [Id] }}
    steps:
      - {{ receive: Order, as: order, initialize: id }}
      - {{ receive: Payment, follow: id }}
      - {{ request: order, port: bank, name: charge }}
      - {{ request: order, port: pack }}",
        partner.url()
    );
    cluster.sites[0].write("app.yaml", definition);
    cluster.sites[0].succeeds("deploy app.yaml");
    let url = cluster.sites[0].url("/ports/shop/in");
    let order = HTTP.post(&url).header("traceparent", format!("00-{TRACE}-{CALLER}-01"));
    let order = order.header("idempotency-key", "a").body(r#"{"order": 1}"#);
    assert_eq!(order.send().await.unwrap().status(), 202);
    assert!(cluster.nodes[0].take().unwrap().stop().await.success());

    cluster.found().await;
    let (tell, mut told) = mpsc::unbounded_channel();
    let worker = cluster.client().worker("shop", "pack").run(move |task| {
        tell.send(task.traceparent.clone()).unwrap();
        async { Ok(Default::default()) }
    });
    let worker = tokio::spawn(worker);
    assert_eq!(HTTP.post(url).body(r#"{"paid": 1}"#).send().await.unwrap().status(), 202);
    let ended = async || {
        let spans = collector.received.lock().spans.clone();
        let has = |name| spans.iter().any(|it| it.name == name);
        (has("completed") && has("consume shop/sell")).then_some(spans)
    };
    let all = eventually("the instance's last span", ended).await;
    worker.abort();

    let (own, others): (Vec<_>, Vec<_>) = all.iter().partition(|it| hex(&it.trace_id) == TRACE);
    let named =
        |name| own.iter().find(|it| it.name == name).unwrap_or_else(|| panic!("{name}: {own:?}"));
    let context = |name| format!("00-{TRACE}-{}-01", hex(&named(name).span_id));
    assert_eq!(partner.requests()[0].header("traceparent"), context("send shop/bank"));
    assert_eq!(told.recv().await.unwrap(), context("send shop/pack"));
    assert_eq!(hex(&named("receive shop/in").parent_span_id), CALLER);
    let instance = named("start shop/sell");
    assert_eq!(instance.parent_span_id, named("receive shop/in").span_id);
    for name in ["charge", "send shop/bank", "send shop/pack", "completed"] {
        assert_eq!(named(name).parent_span_id, instance.span_id, "{name}");
    }
    let attributes =
        own.iter().flat_map(|it| &it.attributes).filter(|it| it.key == "fermata.partition");
    assert_eq!(BTreeSet::from_iter(attributes.map(|it| format!("{:?}", it.value))).len(), 2);
    assert!(others.iter().flat_map(|it| &it.links).any(|link| link.span_id == instance.span_id));
}
