//! A worker on any one node works for every partition.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use cluster_tests::{Cluster, Site, eventually};
use fermata_client::v1::PublishRequest;
use fermata_client::{Client, Task};
use parking_lot::Mutex;

use crate::{HTTP, command_with, listed, unstarted};

/// The leases are long, so a task that moves to another worker has not merely timed out.
const JOBS: &str = "
application: jobs
messages:
  Job: { format: json }
ports:
  in: { receive: api }
  work: { send: worker, filter: message.type == 'Job', timeout: 1h, retry: { count: 9, interval: 10ms } }
";

/// The jobs that a worker has been given, in order.
type Given = Arc<Mutex<Vec<u64>>>;

/// Three founders, and a site for one more node.
async fn jobs() -> Cluster {
    let mut cluster = unstarted(4, 3, "").await;
    cluster.found().await;
    cluster.sites[0].write("app.yaml", JOBS);
    cluster.sites[0].succeeds("deploy app.yaml --patience 2m");
    cluster
}

/// Their keys spread them over the partitions.
async fn publish_jobs(client: &Client, numbers: Range<u64>) {
    for number in numbers {
        let (application, port, key) = ("jobs".into(), "in".into(), number.to_string());
        let (body, idempotency_key) = (key.clone().into(), key);
        let request =
            PublishRequest { application, port, body, idempotency_key, ..Default::default() };
        client.publish(request).await.unwrap();
    }
}

/// A worker of concurrency 1 that knows one node, and takes `effort` over each job.
fn work_at(site: &Site, effort: Duration) -> Given {
    let given = Given::default();
    let handler = {
        let given = given.clone();
        move |task: Task| {
            given.lock().push(serde_json::from_slice(&task.body).unwrap());
            async move {
                tokio::time::sleep(effort).await;
                Ok(Bytes::new())
            }
        }
    };
    tokio::spawn(site.client().worker("jobs", "work").with_concurrency(1).run(handler));
    given
}

async fn is_given(given: &Given, jobs: impl Iterator<Item = u64>) {
    let jobs = BTreeSet::from_iter(jobs);
    let has_all = async || jobs.is_subset(&given.lock().iter().copied().collect()).then_some(());
    eventually("the worker to be given every job", has_all).await;
}

async fn works_across_a_failover(mut cluster: Cluster, index: usize) {
    let client = cluster.client();
    let given = work_at(&cluster.sites[index], Duration::from_millis(5));
    publish_jobs(&client, 0..30).await;
    is_given(&given, 0..30).await;
    let ports = listed(&cluster.sites[2], "ports");
    assert_eq!(ports.last().unwrap()["workers"], 1);

    client.stop_port("jobs", "work").await.unwrap();
    publish_jobs(&client, 30..90).await;
    client.start_port("jobs", "work").await.unwrap();
    eventually("the work to go on", async || (given.lock().len() > 35).then_some(())).await;
    cluster.kill(1);
    publish_jobs(&client, 90..120).await;
    is_given(&given, 30..120).await;

    // The lead goes back, and then the node stops with the worker's feed open.
    cluster.start(1).await;
    cluster.settled().await;
    publish_jobs(&client, 120..140).await;
    is_given(&given, 120..140).await;
    assert!(cluster.nodes[1].take().unwrap().stop().await.success());
    publish_jobs(&client, 140..160).await;
    is_given(&given, 140..160).await;
    crate::until_idle(&client).await;
    assert_eq!(listed(&cluster.sites[0], "messages").len(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_on_one_member_serves_every_partition_across_a_failover() {
    works_across_a_failover(jobs().await, 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_on_a_gateway_serves_every_partition_across_a_failover() {
    let mut cluster = jobs().await;
    cluster.start_as(3, command_with(&cluster, 3, "--gateway")).await;
    works_across_a_failover(cluster, 3).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stuck_worker_keeps_no_work_from_an_idle_one() {
    let cluster = jobs().await;
    let client = cluster.client();
    let stuck = work_at(&cluster.sites[0], Duration::from_secs(3600));
    publish_jobs(&client, 0..20).await;
    let kept = eventually("a first job", async || stuck.lock().first().copied()).await;
    let idle = work_at(&cluster.sites[1], Duration::ZERO);
    publish_jobs(&client, 20..40).await;
    is_given(&idle, (0..40).filter(|job| *job != kept)).await;
    assert_eq!(*stuck.lock(), [kept]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_slow_worker_takes_the_partitions_in_turn() {
    let cluster = jobs().await;
    // A message with no key goes to the partition that its node leads.
    for (site, partition) in cluster.sites[..3].iter().zip(0_u64..) {
        let body = partition.to_string();
        for _ in 0..20 {
            let url = site.url("/ports/jobs/in");
            let response = crate::HTTP.post(url).body(body.clone()).send().await.unwrap();
            assert_eq!(response.status(), 202);
        }
    }
    let given = work_at(&cluster.sites[0], Duration::from_millis(250));
    is_given(&given, 0..3).await;
    let given = given.lock();
    assert!(given.len() < 15, "{given:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_poll_fails_none_of_the_tasks_that_it_does_not_take() {
    let cluster = jobs().await;
    publish_jobs(&cluster.client(), 0..60).await;
    let post = async |turn: usize, path: &str| {
        let url = cluster.sites[turn % 3].url(&format!("/workers/jobs/work/{path}"));
        HTTP.post(url).send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap()
    };
    let mut done = BTreeSet::new();
    for turn in 0..60 {
        let fetched: serde_json::Value =
            serde_json::from_slice(&post(turn, "fetch?wait=60").await).unwrap();
        let task = &fetched["tasks"][0];
        assert_eq!(task["attempt"], 1, "{task}");
        assert!(done.insert(task["body"].to_string()));
        post(turn + 1, &format!("{}/complete", task["id"].as_str().unwrap())).await;
    }
}
