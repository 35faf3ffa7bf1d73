//! What tracking costs, and how fast an operator finds and mends work.

use std::fmt::Write;
use std::time::{Duration, Instant};

use cluster_tests::{Node, Site, eventually, seeded};
use fermata_client::v1::{
    ActRequest, Action, JobState, PublishRequest, StartJobRequest, TrackRequest,
};
use futures::TryStreamExt;
use rand::Rng;

use crate::load::Workload::{Correlate, Relay};
use crate::rig::Rig;

const ROWS_PER_BATCH: u64 = 20_000;

pub(crate) async fn cost() {
    for workload in [Relay, Correlate] {
        let speed = async |flags| Rig::start(1, flags).await.measure(workload, 64).await.per_second;
        let mut ratios = Vec::new();
        for _ in 0..5 {
            ratios.push(speed("").await / speed("--keep-tracked 0s").await);
        }
        ratios.sort_by(f64::total_cmp);
        println!("{workload:?} with tracking, as a part of its throughput without: {ratios:.2?}");
    }
}

async fn start(subscriber: &str) -> (Site, Node) {
    let site = crate::site();
    let node = site.start("node").await;
    deploy(&site, subscriber);
    (site, node)
}

fn deploy(site: &Site, subscriber: &str) {
    let head = "application: app
messages:
  Sheet: { format: csv }
  Order: { format: json, promote: { Id: body.Id, Customer: body.Customer } }
ports:
  in: { receive: api, type: Sheet, split: body, item_type: Order }";
    site.write("app.yaml", format!("{head}\n{subscriber}"));
    site.succeeds("deploy app.yaml");
}

async fn publish(site: &Site, orders: std::ops::Range<u64>) {
    let client = site.client();
    for first in orders.step_by(ROWS_PER_BATCH as usize) {
        let mut sheet = String::from("Id,Customer,Amount\n");
        for id in first..first + ROWS_PER_BATCH {
            writeln!(sheet, "order-{id},customer-{},{}.50", id % 10_000, id % 997).unwrap();
        }
        let (application, port) = ("app".into(), "in".into());
        client
            .publish(PublishRequest { application, port, body: sheet.into(), ..Default::default() })
            .await
            .unwrap();
        client.await_idle().await.unwrap();
    }
}

pub(crate) async fn search() {
    const COUNT: u64 = 10_000_000;
    let (site, node) = start("  out: { send: discard, filter: 'true' }").await;
    let (client, mut random) = (site.client(), seeded());
    for tenth in 0..10 {
        publish(&site, tenth * COUNT / 10..(tenth + 1) * COUNT / 10).await;
        let kept = client.get_tracking_status().await.unwrap().bytes >> 20;
        println!(
            "{} million: {kept} MiB tracked, {:.0} MiB resident",
            tenth + 1,
            node.memory("VmRSS")
        );
    }
    node.kill();
    let _node = site.start("node").await;
    client.await_idle().await.unwrap();
    for (prefix, values, rows) in
        [("order", COUNT, 1), ("customer", 10_000, 10), ("nobody", COUNT, 0)]
    {
        let mut times = Vec::new();
        for _ in 0..200 {
            let value = format!("{prefix}-{}", random.random_range(0..values));
            let started = Instant::now();
            let page = client
                .track(TrackRequest { value, page_size: 10, ..Default::default() })
                .try_next()
                .await;
            times.push(started.elapsed());
            assert_eq!(page.unwrap().unwrap().items.len(), rows);
        }
        times.sort_unstable();
        println!(
            "a search for {prefix}-N: {:.1?} at the median, {:.1?} at worst",
            times[100], times[199]
        );
    }
}

pub(crate) async fn bulk() {
    const COUNT: u64 = 100_000;
    let bill = |field| {
        format!(
            "orchestrations:\n  bill: {{ steps: [{{ receive: Order, as: it }}, {{ set: {{ sum: '${{it.body.{field}}}' }} }}] }}"
        )
    };
    let (site, _node) = start(&bill("Amont")).await;
    publish(&site, 0..COUNT).await;
    let tell = |what: &str, took: Duration| {
        println!("{what}: {:.0} a second", COUNT as f64 / took.as_secs_f64())
    };
    let started = Instant::now();
    assert!(site.fails("resume --all").contains(&format!("{COUNT} suspended again")));
    tell("`resume --all`, where each is suspended again", started.elapsed());

    deploy(&site, &bill("Amount"));
    let client = site.client();
    let (cause, started) = (client.list_causes("").await.unwrap().remove(0).id, Instant::now());
    let act =
        ActRequest { action: Action::Resume.into(), cause, upgrade: true, ..Default::default() };
    client.start_job(StartJobRequest { act: Some(act), until: None }).await.unwrap();
    let ended = async || {
        client.list_jobs().await.unwrap().pop().filter(|it| it.state() != JobState::Running)
    };
    assert_eq!(eventually("the job's end", ended).await.done, COUNT);
    tell("a job that resumes them in a corrected version", started.elapsed());
}
