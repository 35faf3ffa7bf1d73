//! How long publishing stops when a leader stops, and whether load alone deposes one.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use cluster_tests::Cluster;
use fermata_client::Client;
use fermata_client::v1::PublishRequest;
use futures::future::join_all;
use tokio::time::sleep;

const ROUNDS: usize = 9;
const SATURATED_FOR: Duration = Duration::from_secs(30);
const SINK: &str = "
application: sink
messages: { Blob: { format: bytes } }
ports:
  in: { receive: api }
  out: { send: discard, filter: 'true' }
";

async fn cluster() -> Cluster {
    let mut cluster =
        Cluster::new((0..3).map(|_| crate::site()).collect(), 3, "--partitions 3").await;
    cluster.connect_directly();
    cluster.found().await;
    let files = [("app.yaml".into(), SINK.into())].into();
    cluster.client().deploy(files, Default::default()).await.unwrap();
    cluster
}

/// Publishes until `is_done`. Returns how many it has, and the longest that one took.
async fn publish(client: &Client, body: Bytes, is_done: &Cell<bool>) -> (u32, Duration) {
    let (mut count, mut longest) = (0, Duration::ZERO);
    while !is_done.get() {
        let (application, port, started) = ("sink".into(), "in".into(), Instant::now());
        // Each differs, or a large one would be stored only once.
        let body = [&u32::to_le_bytes(count), &body[4..]].concat().into();
        let request = PublishRequest { application, port, body, ..Default::default() };
        client.publish(request).await.unwrap();
        (count, longest) = (count + 1, longest.max(started.elapsed()));
    }
    (count, longest)
}

/// Each node leads a partition, and in every third round the callers are connected to the node
/// that is stopped.
pub(crate) async fn gaps() {
    let mut cluster = cluster().await;
    for signal in ["SIGKILL", "SIGTERM"] {
        let mut gaps = Vec::new();
        for index in (0..3).cycle().take(ROUNDS) {
            let (client, is_done) = (cluster.client(), Cell::new(false));
            let fault = async {
                sleep(Duration::from_millis(300)).await;
                let node = cluster.nodes[index].take().unwrap();
                if signal == "SIGTERM" {
                    assert!(node.stop().await.success())
                } else {
                    node.kill()
                }
                sleep(Duration::from_millis(300)).await;
                is_done.set(true);
            };
            let callers = join_all((0..8).map(|_| publish(&client, "small".into(), &is_done)));
            gaps.extend(tokio::join!(fault, callers).1.into_iter().map(|(_, gap)| gap).max());
            cluster.start(index).await;
            cluster.settled().await;
        }
        gaps.sort();
        let (median, worst) = (gaps[ROUNDS / 2], gaps[ROUNDS - 1]);
        println!(
            "{signal} of a leader, slowest publish: median {median:.0?}, worst {worst:.0?} of {ROUNDS}"
        );
    }
}

pub(crate) async fn saturation() {
    static IS_SPINNING: AtomicBool = AtomicBool::new(true);
    let cluster = cluster().await;
    let terms = async || -> u64 {
        cluster.settled().await;
        cluster.status(0).await.unwrap().partitions.iter().map(|it| it.term).sum()
    };
    let (before, client, is_done) = (terms().await, cluster.client(), Cell::new(false));
    for _ in 0..std::thread::available_parallelism().unwrap().get() {
        std::thread::spawn(|| {
            while IS_SPINNING.load(Ordering::Relaxed) {
                std::hint::spin_loop()
            }
        });
    }
    let bodies = [32 << 20, (32 << 20) - 1, 100].map(cluster_tests::noise);
    let callers = join_all(bodies.map(|body| publish(&client, body.into(), &is_done)));
    let timer = async {
        sleep(SATURATED_FOR).await;
        is_done.set(true);
    };
    let counts = tokio::join!(timer, callers).1;
    IS_SPINNING.store(false, Ordering::Relaxed);
    let (large, small, elections) =
        (counts[0].0 + counts[1].0, counts[2].0, terms().await - before);
    println!(
        "every core busy for {SATURATED_FOR:?}: {large} messages of 32 MiB, {small} small, {elections} elections"
    );
}
