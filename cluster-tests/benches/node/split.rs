//! What splitting a batch costs, and how much it delays other work.

use std::time::{Duration, Instant};

use fermata_client::v1::PublishRequest;

const APPLICATION: &str = "application: split
messages: { Rows: { format: csv }, Row: { format: json, promote: { Amount: body.amount } } }
ports:
  rows: { receive: api, type: Rows, split: body, item_type: Row }
  row: { receive: api, type: Row }
  out: { send: discard, filter: 'true' }";

fn request(port: &str, body: String) -> PublishRequest {
    PublishRequest {
        application: "split".into(),
        port: port.into(),
        body: body.into(),
        ..Default::default()
    }
}

pub(crate) async fn rows() {
    for size in [10_000, 100_000] {
        let mut runs = [run(size).await, run(size).await, run(size).await];
        runs.sort();
        println!("{size} rows: {:.2?}, {}", runs[1].0, runs[1].1);
    }
}

/// From the batch's publication until every item is delivered.
async fn run(size: u32) -> (Duration, String) {
    let site = crate::site();
    site.write("app.yaml", APPLICATION);
    let (node, client) = (site.start("node").await, site.client());
    site.succeeds("deploy app.yaml");
    let rows: String = (0..size).map(|n| format!("P-{n},Creditor {n},{n}.50,EUR\n")).collect();
    let (started, cpu, mut slowest) = (Instant::now(), node.cpu_time(), Duration::ZERO);
    let batch = async {
        client.publish(request("rows", format!("id,name,amount,currency\n{rows}"))).await.unwrap();
        client.await_idle().await.unwrap();
    };
    let others = async {
        loop {
            let sent = Instant::now();
            client.publish(request("row", "{}".into())).await.unwrap();
            slowest = slowest.max(sent.elapsed());
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! { () = batch => (), () = others => () }
    let (cpu, peak) = (node.cpu_time() - cpu, node.memory("VmHWM"));
    (
        started.elapsed(),
        format!(
            "{cpu:.2?} of CPU, {peak:.0} MiB at most; other messages took {slowest:.0?} at most"
        ),
    )
}
