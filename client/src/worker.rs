//! Your own code behind a `send: worker` port.

use std::future::pending;
use std::ops::Deref;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::{Fuse, FusedFuture};
use futures::{FutureExt, StreamExt, stream};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{Instant, sleep};
use tonic::{Code, Streaming};

use crate::client::Repeat;
use crate::v1::worker_service_client::WorkerServiceClient;
use crate::{Client, Error, v1};

const CONCURRENCY: u32 = 64;
const RECONNECT: Duration = Duration::from_millis(100);
/// The most bytes of results in one request. A single larger result is sent alone.
const BATCH_BYTES_MAX: usize = 1 << 20;

/// Takes the messages of one port. [`Client::worker`] makes one.
///
/// ```no_run
/// # async fn example(client: fermata_client::Client) -> Result<(), fermata_client::Error> {
/// client.worker("shop", "pricing").run(|task| async move { Ok(task.body.clone()) }).await
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Worker {
    client: Client,
    hello: v1::WorkRequest,
}

/// One attempt to deliver a message. It reads as a [`v1::Task`].
#[derive(Debug)]
pub struct Task {
    task: v1::Task,
    /// Weak, so that a handler cannot keep open a stream that nobody reads.
    requests: mpsc::WeakUnboundedSender<v1::WorkRequest>,
}

/// Why a handler has not done its task. Any error converts into one that is retried.
#[derive(Clone, Debug)]
pub struct Failure(v1::TaskFailure);

type Requests = mpsc::UnboundedSender<v1::WorkRequest>;

impl Deref for Task {
    type Target = v1::Task;

    fn deref(&self) -> &v1::Task {
        &self.task
    }
}

impl Task {
    /// Asks for the task to be left with this worker for `lease` from now. That never shortens a
    /// lease, nor revives one that has run out.
    pub fn extend(&self, lease: Duration) {
        let extensions = vec![v1::LeaseExtension { id: self.id, lease: lease.try_into().ok() }];
        send(&self.requests, v1::WorkRequest { extensions, ..Default::default() });
    }
}

impl Failure {
    /// The port's `retry` says what happens next.
    pub fn retryable(reason: impl ToString) -> Self {
        Self(v1::TaskFailure { reason: reason.to_string(), r#final: false, retry_after: None })
    }

    /// The delivery fails at once.
    pub fn permanent(reason: impl ToString) -> Self {
        Self(v1::TaskFailure { r#final: true, ..Self::retryable(reason).0 })
    }

    /// The next attempt comes no sooner than this.
    pub fn retry_after(self, pause: Duration) -> Self {
        Self(v1::TaskFailure { retry_after: pause.try_into().ok(), ..self.0 })
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::retryable(error)
    }
}

impl Client {
    /// A worker for a `send: worker` port. Whichever node it reaches, it gets work from all.
    pub fn worker(&self, application: &str, port: &str) -> Worker {
        let (application, port) = (application.into(), port.into());
        let hello =
            v1::WorkRequest { application, port, credit: CONCURRENCY, ..Default::default() };
        Worker { client: self.clone(), hello }
    }
}

impl Worker {
    /// How many tasks it works on at once. The default is 64.
    pub fn with_concurrency(mut self, tasks: u32) -> Self {
        self.hello.credit = tasks.max(1);
        self
    }

    /// Runs `handler` for each task, as a Tokio task of its own, and answers with the body that it
    /// returns. A panic is a retryable failure.
    ///
    /// It connects again for as long as it takes. It fails only if it is refused, or if the port
    /// does not exist for as long as the client's [patience](Client::with_patience).
    pub async fn run<H, F>(self, handler: H) -> Result<(), Error>
    where
        H: Fn(Task) -> F + Send + Sync + 'static,
        F: Future<Output = Result<Bytes, Failure>> + Send,
    {
        self.run_until(handler, pending()).await
    }

    /// The same until `stop` resolves. It then finishes the tasks that it has, and returns.
    pub async fn run_until<H, F>(
        self,
        handler: H,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Error>
    where
        H: Fn(Task) -> F + Send + Sync + 'static,
        F: Future<Output = Result<Bytes, Failure>> + Send,
    {
        // Tasks from a lost connection count toward the concurrency until they end.
        let (handler, room) =
            (Arc::new(handler), Arc::new(Semaphore::new(self.hello.credit as usize)));
        let mut stop = pin!(stop.fuse());
        while !stop.is_terminated() {
            let (requests, mut responses) = tokio::select! {
                connected = self.connect() => connected?,
                () = &mut stop => break,
            };
            while let Some(tasks) = next_tasks(&mut responses, &requests, stop.as_mut()).await {
                for task in tasks {
                    let (handler, requests) = (handler.clone(), requests.downgrade());
                    let place = room.clone().acquire_owned().await;
                    tokio::spawn(async move {
                        let (id, task) = (task.id, Task { task, requests: requests.clone() });
                        let handled =
                            AssertUnwindSafe(async { handler(task).await }).catch_unwind().await;
                        let result = match handled
                            .unwrap_or_else(|_| Err(Failure::retryable("the worker panicked")))
                        {
                            Ok(body) => v1::TaskResult { id, body, failure: None },
                            Err(Failure(why)) => {
                                v1::TaskResult { id, body: Bytes::new(), failure: Some(why) }
                            }
                        };
                        drop(place);
                        let results = vec![result];
                        send(&requests, v1::WorkRequest { results, ..Default::default() });
                    });
                }
            }
            drop((requests, responses));
            if !stop.is_terminated() {
                sleep(RECONNECT).await;
            }
        }
        drop(room.acquire_many(self.hello.credit).await);
        Ok(())
    }

    async fn connect(&self) -> Result<(Requests, Streaming<v1::WorkResponse>), Error> {
        let open = |channel, hello: tonic::Request<v1::WorkRequest>| async move {
            let (requests, queue) = mpsc::unbounded_channel();
            let requests_stream = hello.map(|hello| stream::iter([hello]).chain(batches(queue)));
            let mut service =
                WorkerServiceClient::new(channel).max_decoding_message_size(usize::MAX);
            let mut responses = service.work(requests_stream).await?.into_inner();
            responses.message().await?;
            Ok(tonic::Response::new((requests, responses)))
        };
        let started = Instant::now();
        loop {
            match self.client.call(Repeat::Safe, self.hello.clone(), open).await {
                // Its application may be about to be deployed.
                Err(error)
                    if error.status() == Some(Code::NotFound)
                        && started.elapsed() < self.client.patience => {}
                Err(error) if error.is_transient() => tracing::warn!(%error, "cannot connect yet"),
                connected => return connected,
            }
            sleep(RECONNECT).await;
        }
    }
}

/// Does nothing once the stream has ended, since its tasks have then gone to another worker.
fn send(requests: &mpsc::WeakUnboundedSender<v1::WorkRequest>, request: v1::WorkRequest) {
    if let Some(requests) = requests.upgrade() {
        requests.send(request).ok();
    }
}

/// `None` when the stream has ended, for whatever reason.
async fn next_tasks(
    responses: &mut Streaming<v1::WorkResponse>,
    requests: &Requests,
    mut stop: std::pin::Pin<&mut Fuse<impl Future<Output = ()>>>,
) -> Option<Vec<v1::Task>> {
    loop {
        tokio::select! {
            response = responses.message() => return response.ok().flatten().map(|it| it.tasks),
            () = &mut stop => {
                    requests.send(v1::WorkRequest { leaving: true, ..Default::default() }).ok();
                }
        }
    }
}

/// Joins the requests that are ready into one.
fn batches(
    mut queue: mpsc::UnboundedReceiver<v1::WorkRequest>,
) -> impl futures::Stream<Item = v1::WorkRequest> {
    let bytes =
        |request: &v1::WorkRequest| request.results.iter().map(|it| it.body.len()).sum::<usize>();
    stream::poll_fn(move |context| {
        queue.poll_recv(context).map(|first| {
            let mut batch = first?;
            let mut size = bytes(&batch);
            while size < BATCH_BYTES_MAX
                && let Ok(more) = queue.try_recv()
            {
                size += bytes(&more);
                batch.results.extend(more.results);
                batch.extensions.extend(more.extensions);
                batch.leaving |= more.leaving;
            }
            Some(batch)
        })
    })
}
