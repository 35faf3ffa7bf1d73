//! One long poll for a port's tasks, in every partition.
//!
//! Invariant: each task that a feed has been given is either leased, before the poll answers, or
//! declined. That also holds if the poll is dropped, since its caller has gone.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use fermata_engine::PortId;
use fermata_proto::v1::Task;
use futures::StreamExt;
use futures::stream::{self, BoxStream, FuturesUnordered};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::{ALL_TASKS, lease_length};
use crate::cluster::Cluster;
use crate::peer::{FeedRequest, FeedResponse, TaskLease};
use crate::refusal::Refusal;

/// One partition, chosen at random, is asked this much earlier than the others. Otherwise the
/// nearest would win every poll for as long as it has a backlog.
const HEAD_START: Duration = Duration::from_millis(10);
/// A poll that is not to wait still takes this long to be sure that nothing is there.
const WAIT_MIN: Duration = Duration::from_millis(250);

/// A leased task. It cannot be guessed, and no later attempt has the same.
#[derive(Clone, Copy)]
pub(crate) struct TaskId {
    pub(crate) partition: u32,
    pub(crate) ticket: u64,
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task_{}_{:016x}", self.partition, self.ticket)
    }
}

impl FromStr for TaskId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = || {
            let (partition, ticket) = text.strip_prefix("task_")?.split_once('_')?;
            Some(Self {
                partition: partition.parse().ok()?,
                ticket: u64::from_str_radix(ticket, 16).ok()?,
            })
        };
        read().ok_or_else(|| "this is not the `id` of a task, which starts with task_".into())
    }
}

/// When it is dropped, what has not been leased goes back.
struct Feed {
    partition: u32,
    /// `None` once it is closed.
    requests: Option<mpsc::UnboundedSender<FeedRequest>>,
    responses: BoxStream<'static, FeedResponse>,
}

impl Feed {
    fn send(&self, request: FeedRequest) {
        self.requests.iter().for_each(|it| _ = it.send(request.clone()));
    }

    /// The task ends when the leader has had the last request. Dropping the responses any earlier
    /// would cancel the stream, with requests still on their way.
    fn close(&mut self) -> JoinHandle<usize> {
        self.send(FeedRequest { declined: vec![ALL_TASKS], ..FeedRequest::default() });
        self.requests = None;
        tokio::spawn(std::mem::replace(&mut self.responses, stream::empty().boxed()).count())
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        if self.requests.is_some() {
            self.close();
        }
    }
}

/// Up to `max` tasks, as soon as there are any. None if `wait` passes first.
pub(crate) async fn fetch(
    cluster: &Arc<Cluster>,
    port: &PortId,
    max: u32,
    wait: Duration,
) -> Result<Vec<(TaskId, Task)>, Refusal> {
    let partitions = cluster.partitions().await?;
    let favoured = rand::random_range(0..partitions);
    let mut offers = FuturesUnordered::from_iter((0..partitions).map(|partition| async move {
        if partition != favoured {
            sleep(HEAD_START).await;
        }
        offer(cluster, port, partition, max).await
    }));
    let first = tokio::select! {
        first = timeout(wait.max(WAIT_MIN), offers.next()) => first.ok().flatten(),
        refusal = cluster.unavailable() => return Err(refusal),
    };
    drop(offers);
    let Some((mut feed, tasks)) = first.transpose()? else { return Ok(Vec::new()) };
    let partition = feed.partition;
    let tasks = Vec::from_iter(
        tasks.into_iter().map(|task| (TaskId { partition, ticket: rand::random() }, task)),
    );
    let terms = |(id, task): &(TaskId, Task)| TaskLease {
        id: task.id,
        ticket: id.ticket,
        length_ms: lease_length(task.lease).as_millis() as u64,
    };
    feed.send(FeedRequest { leased: tasks.iter().map(terms).collect(), ..FeedRequest::default() });
    // So no result can overtake its lease.
    feed.close().await.ok();
    Ok(tasks)
}

/// Waits until a partition has tasks, whichever node leads it by then.
async fn offer(
    cluster: &Cluster,
    port: &PortId,
    partition: u32,
    room: u32,
) -> Result<(Feed, Vec<Task>), Refusal> {
    loop {
        if let Some((requests, responses)) = cluster.open_feed(port, partition).await? {
            let mut feed = Feed { partition, requests: Some(requests), responses };
            // Room is offered only now, so that a poll that is dropped earlier has had no task.
            feed.send(FeedRequest { room, ..FeedRequest::default() });
            while let Some(FeedResponse { tasks, .. }) = feed.responses.next().await {
                if !tasks.is_empty() {
                    return Ok((feed, tasks));
                }
            }
        }
        cluster.pause_before_next_feed().await;
    }
}
