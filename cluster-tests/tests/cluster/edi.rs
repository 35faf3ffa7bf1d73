//! Control numbers and duplicates, while each node in turn is killed.

use std::collections::BTreeSet;

use cluster_tests::edi::{elements, interchange, invoice, numbers};
use cluster_tests::{Partner, eventually};
use fermata_client::v1::PublishRequest;

use crate::unstarted;

#[tokio::test(flavor = "multi_thread")]
async fn control_numbers_neither_repeat_nor_skip_across_failovers() {
    const INTERCHANGES: usize = 30;
    let (mut cluster, partner) = (unstarted(3, 3, "").await, Partner::start().await);
    cluster.found().await;
    let definition = format!(
        "application: edi
messages: {{ Invoice: {{ format: x12, set: '810' }} }}
ports:
  in: {{ receive: api, acknowledge: out }}
  out: {{ send: http, url: '{}', envelope: {{ sender: US, receiver: ACME, batch: {{ count: 3, wait: 50ms }} }} }}
orchestrations:
  forward: {{ steps: [{{ receive: Invoice, as: it }}, {{ send: it, port: out, await: delivery }}] }}",
        partner.url()
    );
    cluster.sites[0].write("app.yaml", definition);
    cluster.sites[0].succeeds("deploy app.yaml");
    let client = cluster.client();
    let request = |control: usize| PublishRequest {
        application: "edi".into(),
        port: "in".into(),
        body: interchange(control, &[invoice(2 * control - 1), invoice(2 * control)]).into(),
        ..PublishRequest::default()
    };
    for control in 1..=INTERCHANGES {
        client.publish(request(control)).await.unwrap();
        match control % 10 {
            3 => cluster.kill(control / 10),
            7 => cluster.start(control / 10).await,
            _ => {}
        }
    }
    for site in &cluster.sites {
        site.client().publish(request(1)).await.unwrap();
    }
    let suspended = cluster.sites[0].succeeds("messages --state suspended --json");
    assert_eq!(suspended.lines().filter(|it| it.contains("has come before")).count(), 3);

    // An attempt may be made again, but then with the same bytes.
    let sent = eventually("every set and every 997", async || {
        let bodies = BTreeSet::from_iter(partner.requests().into_iter().map(|it| it.body));
        Some(String::from_iter(bodies)).filter(|it| {
            elements(it, "ST", 1).len() + elements(it, "TA1", 1).len() >= 3 * INTERCHANGES + 3
        })
    })
    .await;
    for (tag, position) in [("ISA", 13), ("GS", 6), ("ST", 2), ("BIG", 2)] {
        let mut all = numbers(&sent, tag, position);
        all.sort();
        assert_eq!(all, Vec::from_iter(1..=all.len()), "{tag}");
    }
    assert_eq!(elements(&sent, "AK9", 1), ["A"; INTERCHANGES]);
    eventually("every instance to end", async || {
        let completed = cluster.sites[0].succeeds("instances --state completed --json");
        (completed.lines().count() == 2 * INTERCHANGES).then_some(())
    })
    .await;
}
