//! Worker ports, through the SDK and on the bare stream; and watching an instance.

use std::process::Command;
use std::time::Duration;

use bytes::Bytes;
use cluster_tests::{PATIENCE, Site, eventually, example};
use fermata_client::v1::worker_service_client::WorkerServiceClient;
use fermata_client::v1::{self, InstanceState, TaskResult, WorkRequest};
use fermata_client::{Code, Error, Failure, Task};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

use crate::{assert_holds, listed, lists, node_with, publication, publish, site, text, until_idle};

const RETRIES: &str = "retry: { count: 2, interval: 10ms }";
/// Any failed attempt suspends its message.
const NO_RETRIES: &str = "retry: { count: 0 }";

fn jobs(options: &str) -> String {
    format!(
        "
application: jobs
messages:
  Job: {{ format: json, promote: {{ Number: body.n }} }}
ports:
  in: {{ receive: api }}
  unused: {{ send: discard, filter: \"message.type == 'Job' && message.body.n < 0\" }}
  work: {{ send: worker, filter: \"message.type == 'Job'\", {options} }}
"
    )
}

async fn publish_jobs(site: &Site, numbers: std::ops::Range<u64>) {
    for number in numbers {
        publish(site, "jobs/in", &json!({ "n": number }).to_string()).await;
    }
}

async fn port_shows(site: &Site, field: &str, count: u64) {
    let shows = |port: &Value| port["name"] == "work" && port[field] == count;
    let what = format!("{field} to be {count}");
    eventually(&what, async || listed(site, "ports").into_iter().find(shows)).await;
}

async fn soon<T>(future: impl Future<Output = T>) -> T {
    timeout(PATIENCE, future).await.expect("it does not hang")
}

/// A worker of the SDK, whose handlers do as the test says.
struct Puppet {
    tasks: mpsc::UnboundedReceiver<Held>,
    stop: Option<oneshot::Sender<()>>,
    running: JoinHandle<Result<(), Error>>,
}

/// Dropping it makes its handler panic.
struct Held {
    task: Task,
    result: oneshot::Sender<Result<Bytes, Failure>>,
}

impl Puppet {
    fn start(site: &Site, concurrency: u32) -> Self {
        let ((hand, tasks), (stop, stopped)) = (mpsc::unbounded_channel(), oneshot::channel());
        let handler = move |task| {
            let (result, outcome) = oneshot::channel();
            hand.send(Held { task, result }).ok();
            async move { outcome.await.expect("the test answers") }
        };
        let worker = site.client().worker("jobs", "work").with_concurrency(concurrency);
        let running =
            tokio::spawn(worker.run_until(handler, async { stopped.await.unwrap_or(()) }));
        Self { tasks, stop: Some(stop), running }
    }

    async fn next(&mut self) -> Held {
        soon(self.tasks.recv()).await.unwrap()
    }
}

impl Held {
    fn number(&self) -> u64 {
        self.task.properties["Number"].parse().unwrap()
    }

    fn succeed(self) {
        self.result.send(Ok(Bytes::new())).unwrap();
    }

    fn fail(self, failure: Failure) {
        self.result.send(Err(failure)).unwrap();
    }
}

/// The raw gRPC stream. The SDK would hide it if a node sent more tasks than its credit allows.
struct Bare {
    requests: mpsc::UnboundedSender<WorkRequest>,
    tasks: BoxStream<'static, v1::Task>,
}

impl Bare {
    async fn start(site: &Site, credit: u32) -> Self {
        let (requests, mut queue) = mpsc::unbounded_channel();
        let (application, port) = ("jobs".into(), "work".into());
        requests.send(WorkRequest { application, port, credit, ..Default::default() }).unwrap();
        let mut service = WorkerServiceClient::connect(site.url("")).await.unwrap();
        let responses = service.work(stream::poll_fn(move |context| queue.poll_recv(context)));
        let responses = responses.await.unwrap().into_inner();
        Self { requests, tasks: responses.flat_map(|it| stream::iter(it.unwrap().tasks)).boxed() }
    }

    async fn next(&mut self) -> v1::Task {
        soon(self.tasks.next()).await.unwrap()
    }

    fn succeed(&self, id: u64) {
        let results = vec![TaskResult { id, ..Default::default() }];
        self.requests.send(WorkRequest { results, ..Default::default() }).unwrap();
    }

    async fn assert_quiet(&mut self) {
        let next = timeout(Duration::from_millis(300), self.tasks.next()).await;
        assert!(next.is_err(), "got {next:?}");
    }
}

#[tokio::test]
async fn the_bench_worker_makes_three_hops() {
    let site = site();
    let definition = std::fs::read_to_string(example("bench/app.yaml")).unwrap();
    let _node = node_with(&site, &definition, "--partitions 2").await;
    let mut worker = Command::new(cluster_tests::bench_worker());
    worker.args(["--server", &site.address.to_string()]);
    let _worker = tokio::process::Command::from(worker).kill_on_drop(true).spawn().unwrap();
    let client = site.client();
    let relays = (0..20).map(async |id| {
        let job = json!({ "id": id, "hops": 0 }).to_string();
        let reply = client.publish(publication("bench/relay", &job)).await.unwrap().reply.unwrap();
        let reply: Value = serde_json::from_slice(&reply.body).unwrap();
        assert_eq!(reply, json!({ "id": id, "hops": 3 }));
    });
    futures::future::join_all(relays).await;
}

#[tokio::test]
async fn with_no_worker_a_message_waits_and_no_attempt_is_counted() {
    let site = site();
    let _node = node_with(&site, &jobs(&format!("timeout: 1s, {NO_RETRIES}")), "").await;
    let id = publish(&site, "jobs/in", r#"{"n": 7}"#).await;
    tokio::time::sleep(Duration::from_millis(1500)).await;
    let [waiting] = lists(&site, "messages").await;
    assert_eq!((text(&waiting, "state"), &waiting["reason"]), ("queued", &Value::Null));
    port_shows(&site, "workers", 0).await;

    let mut worker = Puppet::start(&site, 1);
    let held = worker.next().await;
    let v1::Task { message_id, r#type, content_type, body, attempt, sequence, .. } = &*held.task;
    assert_eq!((message_id, &**r#type, &**content_type), (&id, "Job", "application/json"));
    assert_eq!((&**body, *attempt, *sequence), (&br#"{"n": 7}"#[..], 1, None));
    held.succeed();
    until_idle(&site).await;
    port_shows(&site, "workers", 1).await;
    assert_holds(&site.succeeds("ports"), "WORKERS");
}

#[tokio::test]
async fn credit_is_never_exceeded() {
    let site = site();
    let _node = node_with(&site, &jobs(NO_RETRIES), "--partitions 3").await;
    publish_jobs(&site, 0..12).await;
    let mut worker = Bare::start(&site, 2).await;
    let mut held = vec![worker.next().await, worker.next().await];
    for _ in 2..12 {
        worker.assert_quiet().await;
        // A result that is repeated gives back no more credit.
        let done = held.remove(0).id;
        worker.succeed(done);
        worker.succeed(done);
        held.push(worker.next().await);
    }
    held.iter().for_each(|task| worker.succeed(task.id));
    until_idle(&site).await;
    let [] = lists(&site, "messages").await;
}

#[tokio::test]
async fn a_lease_runs_out_and_its_credit_comes_back_with_the_late_result() {
    let site = site();
    let _node = node_with(&site, &jobs(&format!("timeout: 200ms, {NO_RETRIES}")), "").await;
    publish_jobs(&site, 0..2).await;
    let mut worker = Bare::start(&site, 1).await;
    let late = worker.next().await;
    let [suspended] = lists(&site, "messages --state suspended").await;
    assert_holds(text(&suspended, "reason"), "before its lease ran out");
    worker.assert_quiet().await;
    worker.succeed(late.id);
    assert_ne!(worker.next().await.message_id, late.message_id);
    let [still] = lists(&site, &format!("message {}", late.message_id)).await;
    assert_eq!(still["state"], "suspended");
}

#[tokio::test]
async fn an_extended_lease_outlasts_a_later_one() {
    let site = site();
    let _node = node_with(&site, &jobs(&format!("timeout: 3s, {NO_RETRIES}")), "").await;
    publish_jobs(&site, 0..2).await;
    let mut worker = Puppet::start(&site, 2);
    let extended = worker.next().await;
    extended.task.extend(2 * PATIENCE);
    let plain = worker.next().await;
    port_shows(&site, "workers", 1).await;
    let [suspended] = lists(&site, "messages --state suspended").await;
    assert_eq!(text(&suspended, "id"), plain.task.message_id);
    extended.succeed();
    let [_] = lists(&site, "messages").await;
}

#[tokio::test]
async fn a_retryable_failure_is_retried_and_a_final_one_is_not() {
    let site = site();
    let _node = node_with(&site, &jobs("retry: { count: 9, interval: 10ms }"), "").await;
    publish_jobs(&site, 0..1).await;
    let mut worker = Puppet::start(&site, 1);
    let first = worker.next().await;
    let key = first.task.idempotency_key.clone();
    let (failed_at, pause) = (Instant::now(), Duration::from_millis(600));
    first.fail(Failure::retryable("busy").retry_after(pause));
    let panicking = worker.next().await;
    // The engine's clock counts whole milliseconds, from the start of a batch.
    assert!(failed_at.elapsed() > pause / 2);
    drop(panicking);
    let third = worker.next().await;
    assert_eq!((third.task.attempt, &third.task.idempotency_key), (3, &key));
    third.fail(Failure::permanent("no such customer"));
    let [suspended] = lists(&site, "messages --state suspended").await;
    assert_holds(text(&suspended, "reason"), "no such customer (3 attempts)");
}

#[tokio::test]
async fn the_work_of_a_worker_that_dies_is_handed_on_under_the_same_key() {
    let site = site();
    let _node = node_with(&site, &jobs(&format!("timeout: 1h, {RETRIES}")), "").await;
    publish_jobs(&site, 0..1).await;
    let mut dying = Puppet::start(&site, 1);
    let lost = dying.next().await;
    let mut heir = Puppet::start(&site, 1);
    dying.running.abort();
    let again = heir.next().await;
    assert_eq!((again.task.attempt, &again.task.idempotency_key), (2, &lost.task.idempotency_key));
    again.succeed();
    let [] = lists(&site, "messages").await;
    port_shows(&site, "workers", 1).await;
}

#[tokio::test]
async fn graceful_stops_fail_nothing() {
    let site = site();
    let _node = node_with(&site, &jobs(NO_RETRIES), "--partitions 3").await;
    publish_jobs(&site, 0..100).await;
    let (mut done, (tell, mut told)) = (Vec::new(), mpsc::unbounded_channel());
    while done.len() < 100 {
        let tell = tell.clone();
        let handler = move |task: Task| {
            tell.send(task.message_id.clone()).unwrap();
            async { Ok(Bytes::new()) }
        };
        let worker = site.client().worker("jobs", "work").with_concurrency(3);
        let stop = async { done.push(told.recv().await.unwrap()) };
        soon(worker.run_until(handler, stop)).await.unwrap();
        done.extend(std::iter::from_fn(|| told.try_recv().ok()));
        assert_eq!(listed(&site, "messages --state suspended"), [Value::Null; 0]);
    }
    let [] = lists(&site, "messages").await;
    assert_eq!(done.len(), 100);
}

#[tokio::test]
async fn a_worker_that_is_leaving_keeps_its_tasks_and_holds_back_no_others() {
    let site = site();
    let _node = node_with(&site, &jobs(&format!("timeout: 1h, {NO_RETRIES}")), "").await;
    publish_jobs(&site, 0..4).await;
    let mut leaving = Puppet::start(&site, 2);
    let held = [leaving.next().await, leaving.next().await];
    leaving.stop.take();
    let mut other = Puppet::start(&site, 1);
    other.next().await.succeed();
    other.next().await.succeed();
    assert!(!leaving.running.is_finished());
    held.into_iter().for_each(Held::succeed);
    soon(leaving.running).await.unwrap().unwrap();
    let [] = lists(&site, "messages").await;
}

#[tokio::test]
async fn an_ordered_port_keeps_its_order_through_retries() {
    let site = site();
    let _node =
        node_with(&site, &jobs(&format!("ordered: true, {RETRIES}")), "--partitions 3").await;
    publish_jobs(&site, 0..8).await;
    let (mut worker, mut sequence) = (Puppet::start(&site, 8), None);
    for number in 0..8 {
        let first = worker.next().await;
        assert_eq!(first.number(), number);
        assert!(first.task.sequence > sequence);
        sequence = first.task.sequence;
        first.fail(Failure::retryable("again"));
        let second = worker.next().await;
        assert_eq!((second.number(), second.task.sequence), (number, sequence));
        second.succeed();
    }
    let [] = lists(&site, "messages").await;
}

#[tokio::test]
async fn at_most_once_retries_a_refusal_but_not_a_silence() {
    let site = site();
    let _node = node_with(&site, &jobs(&format!("delivery: at_most_once, {RETRIES}")), "").await;
    publish_jobs(&site, 0..1).await;
    let mut worker = Puppet::start(&site, 1);
    worker.next().await.fail(Failure::retryable("not now"));
    let _lost = worker.next().await;
    worker.running.abort();
    let mut heir = Puppet::start(&site, 1);
    port_shows(&site, "workers", 1).await;
    let doubt = async || {
        let messages = site.client().list_messages(Default::default());
        let messages: Vec<_> = messages.try_collect().await.unwrap();
        messages.into_iter().find(|it| it.reason.starts_with("DeliveryInDoubt"))
    };
    let id = eventually("the delivery to be in doubt", doubt).await.id;
    assert!(heir.tasks.is_empty());
    site.client().resume_message(&id, None).await.unwrap();
    heir.next().await.succeed();
    let [] = lists(&site, "messages").await;
}

#[tokio::test]
async fn only_a_worker_port_takes_workers() {
    let site = site();
    let _node = node_with(&site, &jobs(RETRIES), "").await;
    for (application, port, status, cause) in [
        ("jbos", "work", Code::NotFound, "jbos"),
        ("jobs", "wrok", Code::NotFound, "wrok"),
        ("jobs", "in", Code::NotFound, "in"),
        ("jobs", "unused", Code::FailedPrecondition, "send: worker"),
    ] {
        let worker = site.client().with_patience(Duration::ZERO).worker(application, port);
        let error = soon(worker.run(|_| async { Ok(Bytes::new()) })).await.unwrap_err();
        assert_eq!(error.status(), Some(status), "{error}");
        assert_holds(&error.to_string(), cause);
    }
}

#[tokio::test]
async fn a_node_stops_with_workers_connected_and_they_come_back() {
    let site = site();
    let node = node_with(&site, &jobs(&format!("timeout: 1h, {RETRIES}")), "").await;
    let mut worker = Puppet::start(&site, 2);
    port_shows(&site, "workers", 1).await;
    assert!(node.stop().await.success());

    // It takes a result that comes as it stops, and does not wait for ever for another.
    let mut node = site.start("node").await;
    publish_jobs(&site, 0..2).await;
    let (quick, stuck) = (worker.next().await, worker.next().await);
    node.signal(Signal::TERM);
    quick.succeed();
    eventually("the node to stop", async || node.has_ended().then_some(())).await;

    let _node = site.start("node").await;
    let again = worker.next().await;
    assert_eq!(again.task.idempotency_key, stuck.task.idempotency_key);
    again.succeed();
    let [] = lists(&site, "messages").await;
    assert!(worker.tasks.is_empty());
}

#[tokio::test]
async fn a_watch_follows_an_instance_across_restarts_to_its_end() {
    let site = site();
    let definition = std::fs::read_to_string(example("bench/app.yaml")).unwrap();
    let node = node_with(&site, &definition, "").await;
    let client = site.client();
    publish(&site, "bench/start", r#"{"id": "a"}"#).await;
    let [instance] = lists(&site, "instances --state waiting").await;
    let id = text(&instance, "id");
    let mut states = client.watch_instance(id).map_ok(|it| it.instance.unwrap().state());
    assert_eq!(soon(states.try_next()).await.unwrap(), Some(InstanceState::Waiting));
    assert!(node.stop().await.success());

    let node = site.start("node").await;
    client.suspend_instance(id).await.unwrap();
    assert_eq!(soon(states.try_next()).await.unwrap(), Some(InstanceState::Suspended));
    node.kill();

    let _node = site.start("node").await;
    site.client().terminate_instance(id, false).await.unwrap();
    assert_eq!(soon(states.try_collect::<Vec<_>>()).await.unwrap(), [InstanceState::Terminated]);
    assert!(!soon(client.watch_instance("nothing").try_next()).await.unwrap_err().is_transient());
}
