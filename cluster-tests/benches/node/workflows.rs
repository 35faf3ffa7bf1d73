//! `examples/bench`: how fast it runs, and whether it stays so when the node has much else.

use std::cell::RefCell;
use std::path::Path;
use std::time::{Duration, Instant};

use cluster_tests::{eventually, files_in};
use futures::StreamExt;

use crate::load::Workload::{Correlate, Relay, Start};
use crate::load::{Caller, Samples, drive};
use crate::rig::{Costs, Rig};

const CALLERS: usize = 64;

pub(crate) async fn speed() {
    for (workload, nodes, callers) in
        [(Relay, 1, CALLERS), (Correlate, 1, CALLERS), (Relay, 3, CALLERS), (Relay, 1, 1)]
    {
        let figures = Rig::start(nodes, "").await.measure(workload, callers).await;
        println!("{workload:?}, {nodes} nodes, {callers} callers: {figures}");
    }
}

/// What a commit, a replica and a crossing between partitions cost is the difference between two of
/// these. Each partition has as many callers, so that its batches are as large.
pub(crate) async fn costs() {
    for (workload, nodes, partitions, callers) in [
        (Relay, 1, 1, 1),
        (Relay, 1, 1, 256),
        (Relay, 3, 1, 256),
        (Relay, 3, 3, 768),
        (Correlate, 1, 1, 256),
        (Correlate, 3, 1, 256),
        (Correlate, 3, 3, 768),
    ] {
        let rig = Rig::start(nodes, &format!("--partitions {partitions}")).await;
        let figures = rig.measure(workload, callers).await;
        let Costs { cpu, engine } = figures.costs;
        println!(
            "{workload:?}, {nodes} nodes, {partitions} partitions, {callers} callers: {:.0}/s; each takes {cpu:.2?} \
             of the nodes' CPU, {engine:.2?} of it in engines",
            figures.per_second
        );
    }
}

/// Measures a fresh node before and after, since the machine's own speed drifts.
async fn compare(what: &str, rig: &Rig) {
    for workload in [Relay, Correlate] {
        let fresh = async || Rig::start(1, "").await.measure(workload, CALLERS).await.per_second;
        let (before, figures, after) =
            (fresh().await, rig.measure(workload, CALLERS).await, fresh().await);
        println!(
            "{workload:?} {what}: {:.0}% of fresh; {figures}",
            200.0 * figures.per_second / (before + after)
        );
    }
}

pub(crate) async fn waiting() {
    const COUNT: usize = 1_000_000;
    let (mut rig, samples, started) =
        (Rig::start(1, "").await, RefCell::new(Samples::default()), Instant::now());
    drive(&rig.addresses(), Start, 256, &samples, || samples.borrow().latencies.len() < COUNT)
        .await;
    let (resident, peak) = (rig.memory("VmRSS"), rig.memory("VmHWM"));
    println!(
        "{COUNT} waiting after {:.0?}: {resident:.0} MiB resident, {peak:.0} at most",
        started.elapsed()
    );
    rig.cluster.kill(0);
    let killed = Instant::now();
    rig.cluster.start(0).await;
    let (status, reply) = Caller::connect(rig.addresses()[0])
        .await
        .post("bench/finish", "first", &first_id(&rig))
        .await;
    assert_eq!(status, 200, "{reply}");
    println!("one of them answers {:.2?} after SIGKILL", killed.elapsed());
    compare("beside them", &rig).await;
}

/// A message for the oldest instance.
fn first_id(rig: &Rig) -> String {
    let mut list = rig.cluster.sites[0].fermata("instances --json --patience 2m");
    let mut list = list.stdout(std::process::Stdio::piped()).spawn().unwrap();
    let mut instances = serde_json::Deserializer::from_reader(list.stdout.take().unwrap())
        .into_iter::<serde_json::Value>();
    let id = instances.next().unwrap().unwrap()["keys"][0].clone();
    list.kill().and_then(|()| list.wait()).unwrap();
    format!(r#"{{"id":{id}}}"#)
}

pub(crate) async fn subscriptions() {
    let rig = Rig::start(1, "").await;
    let port = |n| {
        format!(
            "  p{n}: {{ send: discard, from: bench, filter: \"message.properties.Id == 'other-{n}'\" }}\n"
        )
    };
    let ports: String = (0..10_000).map(port).collect();
    rig.cluster.sites[0].write("others.yaml", format!("application: others\nports:\n{ports}"));
    rig.cluster.sites[0].succeeds("deploy others.yaml");
    compare("with 10,000 other subscriptions", &rig).await;
}

/// With `flags` that keep finished work briefly, the disk must level off.
pub(crate) async fn endurance(flags: &str, window: Duration, windows: usize) {
    fn size(path: &Path) -> u64 {
        path.metadata().map_or(0, |it| {
            if it.is_dir() { files_in(path).iter().map(|it| size(it)).sum() } else { it.len() }
        })
    }
    let rig = Rig::start(1, flags).await;
    let data = rig.cluster.sites[0].path("fermata-data");
    let tell = |figures: &_| {
        println!("Relay for another {window:?}: {figures}, {} MiB on disk", size(&data) >> 20)
    };
    rig.measure_over(Relay, CALLERS, window, windows, tell).await;
}

pub(crate) async fn overload() {
    for callers in [64, 1_000, 10_000] {
        println!(
            "Relay, {callers} callers: {}",
            Rig::start(1, "").await.measure(Relay, callers).await
        );
    }
}

pub(crate) async fn timers() {
    const COUNT: u64 = 100_000;
    const ALARMS: &str = "
application: alarms
messages: { Alarm: { format: json } }
ports: { in: { receive: api }, out: { send: discard } }
orchestrations:
  ring:
    steps: [{ receive: Alarm, as: it }, { delay: '${it.body.at}' }, { send: it, port: out }]
";
    let rig = Rig::start(1, "").await;
    let (client, address) = (rig.cluster.client(), rig.addresses()[0]);
    client.deploy([("app.yaml".into(), ALARMS.into())].into(), Default::default()).await.unwrap();
    let (due, wait) = (
        jiff::Timestamp::now() + Duration::from_secs(20),
        tokio::time::sleep(Duration::from_secs(20)),
    );
    let set = async |first: u64| {
        let mut caller = Caller::connect(address).await;
        for n in (first..COUNT).step_by(250) {
            let body = format!(r#"{{"at":"{}"}}"#, due + Duration::from_millis(n % 1_000));
            assert_eq!(caller.post("alarms/in", &n.to_string(), &body).await.0, 202);
        }
    };
    futures::stream::iter(0..250).for_each_concurrent(None, set).await;
    assert!(jiff::Timestamp::now() < due, "the timers were not all set in time");
    wait.await;
    let (samples, started, rung) =
        (RefCell::new(Samples::default()), Instant::now(), std::cell::Cell::new(None));
    let counts = async || client.list_applications().await.unwrap().remove(0).counts.unwrap();
    let all_rung = async {
        eventually("the timers", async || {
            (counts().await.messages_delivered >= COUNT).then_some(())
        })
        .await;
        rung.set(Some(started.elapsed()));
    };
    let nodes = [address];
    tokio::join!(all_rung, drive(&nodes, Relay, 8, &samples, || rung.get().is_none()));
    client.await_idle().await.unwrap();
    assert_eq!(
        (counts().await.messages_delivered, counts().await.instances_completed),
        (COUNT, COUNT)
    );
    let latencies = samples.take().latencies;
    let (rung, count, slowest) =
        (rung.get().unwrap(), latencies.len(), latencies.iter().max().unwrap());
    println!(
        "{COUNT} timers due in 1s: each fired once within {rung:.2?}; {count} relays meanwhile, the slowest {slowest:.0?}"
    );
}
