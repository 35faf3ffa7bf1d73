//! What a batch of 1 GiB in one file costs.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::time::{Duration, Instant};

use cluster_tests::batches::{BATCHES, Batch, numbers};
use cluster_tests::{Node, Site, files_in};

const BYTES: usize = 1 << 30;

/// Each item's number is appended to a file, in order. The node is killed twice on the way.
pub(crate) async fn format(name: &str) {
    const COUNT: usize = 1 << 15;
    let batch = BATCHES.iter().find(|it| it.name == name).unwrap();
    let (site, mut node) = offer(batch, COUNT, BYTES / COUNT, str::to_owned).await;
    let mut peak = 0.0_f64;
    for least in [COUNT / 3, COUNT * 2 / 3] {
        until(|| numbers(&site).len() >= least).await;
        peak = peak.max(node.memory("VmHWM"));
        node.kill();
        node = site.start("node").await;
    }
    site.client().await_idle().await.unwrap();
    assert!(numbers(&site).into_iter().eq(1..=COUNT));
    println!("{name}: {:.0} MiB at most", peak.max(node.memory("VmHWM")));
}

/// Short records of a flat file, which are discarded.
pub(crate) async fn records() {
    const COUNT: usize = 5_000_000;
    let discarding = |it: &str| {
        it[..it.find("  out:").unwrap()].to_owned() + "  out: { send: discard, filter: 'true' }"
    };
    let (site, node) = offer(&BATCHES[0], COUNT, BYTES / COUNT - 11, discarding).await;
    let started = Instant::now();
    until(|| files_in(&site.path("in")).is_empty()).await;
    site.client().await_idle().await.unwrap();
    assert!(site.succeeds("apps --json").contains(&format!("\"delivered\":{COUNT}")));
    println!("{COUNT} records: {:.0?}, {:.0} MiB at most", started.elapsed(), node.memory("VmHWM"));
}

async fn offer(
    batch: &Batch,
    count: usize,
    length: usize,
    adapt: fn(&str) -> String,
) -> (Site, Node) {
    let site = crate::site();
    let mut file = BufWriter::new(File::create(site.path("batch")).unwrap());
    batch.write(count, length, &mut file).and_then(|()| file.flush()).unwrap();
    drop(file);
    site.write("app.yaml", adapt(&batch.application("receive: file, folder: in")));
    let node = site.start("node").await;
    site.succeeds("deploy app.yaml");
    fs::create_dir_all(site.path("in")).unwrap();
    fs::rename(site.path("batch"), site.path("in/batch")).unwrap();
    (site, node)
}

async fn until(holds: impl Fn() -> bool) {
    while !holds() {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}
