//! One node with `examples/invoices`.

use std::time::{Duration, Instant};

use cluster_tests::invoices::{self, Invoice, Outbox};
use cluster_tests::{Site, eventually};
use futures::StreamExt;

const RUNS: usize = 3;
const CALLERS: usize = 32;
const IDLE: Duration = Duration::from_secs(30);

fn site() -> Site {
    let site = crate::site();
    site.write("app.yaml", invoices::definition());
    site
}

pub(crate) async fn batches() {
    for size in [1_000, 10_000, 100_000] {
        let mut runs = Vec::new();
        for _ in 0..RUNS {
            runs.push(batch(size).await);
        }
        runs.sort_by_key(|run| run.0);
        let (time, cpu, peak) = runs[RUNS / 2];
        let (each, cpu) = (time / size, cpu / size);
        println!(
            "a batch of {size}: {time:.2?}, {each:.0?} and {cpu:.0?} of CPU an invoice, {peak:.0} MiB at most"
        );
    }
}

/// With the example deployed, and so a folder watched.
pub(crate) async fn idle() {
    let site = site();
    let node = site.start("run app.yaml --set window=100ms --set closing=0s").await;
    let client = site.client();
    eventually("the deployment", async || client.list_applications().await.unwrap().pop()).await;
    Invoice { year: 2024, number: 0 }.publish(&client, "inbox").await;
    client.await_idle().await.unwrap();
    let before = node.cpu_time();
    tokio::time::sleep(IDLE).await;
    let share = 100.0 * (node.cpu_time() - before).div_duration_f64(IDLE);
    println!("idle: {share:.2}% of a core, {:.1} MiB resident", node.memory("VmRSS"));
}

/// From the first invoice of one key until all are stamped and in their batch's list.
async fn batch(size: u32) -> (Duration, Duration, f64) {
    let site = site();
    let node = site.start("node").await;
    site.succeeds("deploy app.yaml --set window=1h");
    let client = site.client();
    let (started, cpu) = (Instant::now(), node.cpu_time());
    futures::stream::iter(0..size)
        .for_each_concurrent(CALLERS, |number| {
            Invoice { year: 2024, number }.publish(&client, "inbox")
        })
        .await;
    let is_done = async || invoices::counts(&client).await.messages_delivered == u64::from(size);
    eventually("the deliveries", async || is_done().await.then_some(())).await;
    let figures = (started.elapsed(), node.cpu_time() - cpu, node.memory("VmHWM"));

    let mut outbox = Outbox::default();
    outbox.collect(&site);
    assert_eq!(outbox.stamped.len(), size as usize);
    assert_eq!(invoices::counts(&client).await.instances_waiting, 1);
    figures
}
