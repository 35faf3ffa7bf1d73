//! One worker's stream: it gathers tasks from every partition, and times their leases.
//!
//! Invariant: the worker never has more tasks without a result than its credit.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use fermata_engine::PortId;
use fermata_proto::v1::{Task, WorkRequest, WorkResponse};
use futures::{Stream, StreamExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::feed::{self, FeedEvent};
use super::{ALL_TASKS, BATCH_BYTES_MAX, LEASE_MAX, lease_length};
use crate::cluster::Cluster;
use crate::peer::FeedRequest;
use crate::refusal::Refusal;

/// How long a task waits for this worker to have room, before another may have it.
const WAIT_MAX: Duration = Duration::from_millis(100);
/// How long a stopping node waits for the results of the tasks that are out.
const GRACE: Duration = Duration::from_secs(5);

pub(crate) struct Session {
    credit: usize,
    /// One for each partition.
    feeds: Vec<Feed>,
    waiting: VecDeque<(Origin, Task, Instant)>,
    /// The partitions whose tasks were declined. They get the next credits, in this order, or else
    /// the nearest partition would win every credit of a slow worker.
    turns: VecDeque<usize>,
    /// The worker's tasks, by the id that it was given. A task with no origin has lost its lease or
    /// its feed.
    out: HashMap<u64, (Option<Origin>, Instant)>,
    leases: BTreeSet<(Instant, u64)>,
    last_id: u64,
    responses: mpsc::UnboundedSender<Result<WorkResponse, Refusal>>,
    is_greeted: bool,
}

#[derive(Clone, Copy)]
struct Origin {
    partition: usize,
    id: u64,
}

#[derive(Default)]
struct Feed {
    requests: Option<mpsc::UnboundedSender<FeedRequest>>,
    /// What is yet to be sent.
    next: FeedRequest,
    told_room: u32,
    /// How many of its tasks the worker has.
    out: usize,
}

impl Session {
    pub(crate) async fn start(
        cluster: Arc<Cluster>,
        first: WorkRequest,
        requests: impl Stream<Item = WorkRequest> + Send + Unpin + 'static,
    ) -> Result<mpsc::UnboundedReceiver<Result<WorkResponse, Refusal>>, Refusal> {
        if first.credit == 0 {
            return Err(Refusal::bad_request(
                "the first request needs an application, a port and a credit",
            ));
        }
        let (port, partitions) =
            (PortId::new(first.application, first.port), cluster.partitions().await?);
        let ((responses, stream), (tell, events)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        for partition in 0..partitions {
            tokio::spawn(feed::follow(cluster.clone(), port.clone(), partition, tell.clone()));
        }
        let mut session = Self {
            credit: first.credit as usize,
            feeds: (0..partitions).map(|_| Feed::default()).collect(),
            waiting: VecDeque::new(),
            turns: VecDeque::new(),
            out: HashMap::new(),
            leases: BTreeSet::new(),
            last_id: 0,
            responses,
            is_greeted: false,
        };
        tokio::spawn(async move {
            let outcome = session.run(&cluster, requests, events).await;
            session.withdraw();
            for feed in session.feeds.iter_mut().filter(|feed| feed.out == 0) {
                feed.next.declined.push(ALL_TASKS);
            }
            session.flush();
            outcome.map_err(|refusal| session.responses.send(Err(refusal))).ok();
        });
        Ok(stream)
    }

    async fn run(
        &mut self,
        cluster: &Cluster,
        mut requests: impl Stream<Item = WorkRequest> + Unpin,
        mut events: mpsc::UnboundedReceiver<(u32, FeedEvent)>,
    ) -> Result<(), Refusal> {
        let mut unavailable = std::pin::pin!(cluster.unavailable());
        let mut timer = std::pin::pin!(sleep_until(Instant::now()));
        let mut ending = None::<(Refusal, Instant)>;
        loop {
            tokio::select! {
                biased;
                request = requests.next() => match request {
                    Some(request) => self.on_request(request),
                    None => return Ok(()),
                },
                Some(first) = events.recv() => {
                    let rest = std::iter::from_fn(|| events.try_recv().ok());
                    for (partition, events) in std::iter::once(first).chain(rest) {
                        self.on_feed_event(partition as usize, events)?;
                    }
                }
                () = &mut timer => timer.as_mut().reset(Instant::now() + LEASE_MAX),
                refusal = &mut unavailable, if ending.is_none() => {
                    ending = Some((refusal, Instant::now() + GRACE));
                }
            }
            let now = Instant::now();
            self.expire(now);
            if ending.is_some() || self.credit == 0 {
                self.withdraw();
            }
            self.offer();
            self.hand_over(now);
            self.flush();
            if let Some((refusal, _)) =
                ending.take_if(|(_, end)| *end <= now || self.leases.is_empty())
            {
                return Err(refusal);
            }
            if self.credit == 0 && self.leases.is_empty() {
                return Ok(());
            }
            let patience = self.waiting.front().map(|(.., since)| *since + WAIT_MAX);
            let due =
                [self.leases.first().map(|it| it.0), patience, ending.as_ref().map(|it| it.1)];
            // The timer is not moved for each task, since firing early only costs one idle round.
            if let Some(due) = due.into_iter().flatten().min().filter(|due| *due < timer.deadline())
            {
                timer.as_mut().reset(due);
            }
        }
    }

    fn on_feed_event(&mut self, partition: usize, events: FeedEvent) -> Result<(), Refusal> {
        match events {
            FeedEvent::Connected(requests) => {
                self.waiting.retain(|(origin, ..)| origin.partition != partition);
                for (id, (origin, until)) in &mut self.out {
                    if origin.take_if(|origin| origin.partition == partition).is_some() {
                        self.leases.remove(&(*until, *id));
                    }
                }
                self.feeds[partition] = Feed { requests: Some(requests), ..Feed::default() };
                if !std::mem::replace(&mut self.is_greeted, true) {
                    self.responses.send(Ok(WorkResponse::default())).ok();
                }
            }
            FeedEvent::Tasks(tasks) => {
                let now = Instant::now();
                self.waiting.extend(
                    tasks.into_iter().map(|task| (Origin { partition, id: task.id }, task, now)),
                );
            }
            FeedEvent::Refused(refusal) => return Err(refusal),
        }
        Ok(())
    }

    fn on_request(&mut self, request: WorkRequest) {
        if request.leaving {
            self.withdraw();
        }
        for extension in request.extensions {
            if let Some((Some(_), until)) = self.out.get_mut(&extension.id) {
                self.leases.remove(&(*until, extension.id));
                *until = (*until).max(Instant::now() + lease_length(extension.lease));
                self.leases.insert((*until, extension.id));
            }
        }
        for mut result in request.results {
            if let Some((Some(origin), until)) = self.out.remove(&result.id) {
                self.leases.remove(&(until, std::mem::replace(&mut result.id, origin.id)));
                self.feeds[origin.partition].out -= 1;
                self.feeds[origin.partition].next.results.push(result);
            }
        }
    }

    /// An expired task keeps its credit, so a worker that hangs is soon given no more.
    fn expire(&mut self, now: Instant) {
        while let Some(&(until, id)) = self.leases.first().filter(|(until, _)| *until <= now) {
            self.leases.remove(&(until, id));
            let origin =
                self.out.get_mut(&id).and_then(|(origin, _)| origin.take()).expect("it is leased");
            let feed = &mut self.feeds[origin.partition];
            (feed.out, feed.next.room) = (feed.out - 1, 0);
            feed.next.expired.push(origin.id);
        }
        if self.out.len() >= self.credit
            && self.waiting.front().is_some_and(|(.., since)| *since + WAIT_MAX <= now)
        {
            self.decline();
        }
    }

    fn decline(&mut self) {
        for (origin, ..) in self.waiting.drain(..) {
            self.feeds[origin.partition].next.declined.push(origin.id);
            self.feeds[origin.partition].next.room = 0;
            if !self.turns.contains(&origin.partition) {
                self.turns.push_back(origin.partition);
            }
        }
    }

    /// Takes no more tasks.
    fn withdraw(&mut self) {
        self.credit = 0;
        self.decline();
        self.feeds.iter_mut().for_each(|feed| feed.next.room = 0);
    }

    /// Tells each feed how many tasks the worker could take from it. That number shrinks only after
    /// a task had to be declined, so a steady flow needs no extra messages.
    ///
    /// Credit is offered before waiting tasks take it, or busy partitions would shut out the
    /// others.
    fn offer(&mut self) {
        let free = self.credit.saturating_sub(self.out.len());
        for feed in self.feeds.iter_mut().filter(|_| self.credit > 0) {
            feed.next.room = feed.next.room.max((feed.out + free) as u32);
        }
    }

    fn next_task(&mut self, now: Instant) -> Option<(Origin, Task, Instant)> {
        let of = |partition| self.waiting.iter().position(|it| it.0.partition == partition);
        // A partition that has sent nothing by now has nothing left to send.
        if self.waiting.front()?.2 + WAIT_MAX <= now {
            self.turns.retain(|partition| of(*partition).is_some());
        }
        let index = self.turns.front().map_or(Some(0), |partition| of(*partition))?;
        self.turns.pop_front();
        self.waiting.remove(index)
    }

    fn hand_over(&mut self, now: Instant) {
        let (mut tasks, mut bytes) = (Vec::new(), 0);
        while self.out.len() < self.credit
            && let Some((origin, mut task, _)) = self.next_task(now)
        {
            self.last_id += 1;
            task.id = self.last_id;
            let until = now + lease_length(task.lease);
            self.out.insert(task.id, (Some(origin), until));
            self.leases.insert((until, task.id));
            self.feeds[origin.partition].out += 1;
            bytes += task.body.len();
            tasks.push(task);
            if bytes >= BATCH_BYTES_MAX {
                self.responses.send(Ok(WorkResponse { tasks: std::mem::take(&mut tasks) })).ok();
                bytes = 0;
            }
        }
        if !tasks.is_empty() {
            self.responses.send(Ok(WorkResponse { tasks })).ok();
        }
    }

    fn flush(&mut self) {
        for feed in &mut self.feeds {
            let room = feed.next.room;
            let next =
                std::mem::replace(&mut feed.next, FeedRequest { room, ..FeedRequest::default() });
            let has_outcomes = next.results.len() + next.declined.len() + next.expired.len() > 0;
            if let Some(requests) =
                feed.requests.as_ref().filter(|_| has_outcomes || room != feed.told_room)
            {
                feed.told_room = room;
                requests.send(FeedRequest { room, ..next }).ok();
            }
        }
    }
}
