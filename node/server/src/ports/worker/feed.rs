//! Keeps one session connected to one partition, whichever node leads that.

use std::sync::Arc;
use std::time::Duration;

use fermata_engine::PortId;
use fermata_proto::v1::Task;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use tokio::sync::mpsc;

use crate::cluster::Cluster;
use crate::peer::{FeedRequest, FeedResponse};
use crate::refusal::{Kind, Refusal};

/// How soon a feed is opened again if the view of the cluster has not changed meanwhile.
const RECONNECT: Duration = Duration::from_millis(100);

pub(super) enum FeedEvent {
    /// A new feed is open. The tasks that came through an earlier feed of this partition no longer
    /// count.
    Connected(mpsc::UnboundedSender<FeedRequest>),
    Tasks(Vec<Task>),
    Refused(Refusal),
}

/// Returns when the session has ended, or has been refused.
pub(super) async fn follow(
    cluster: Arc<Cluster>,
    port: PortId,
    partition: u32,
    session: mpsc::UnboundedSender<(u32, FeedEvent)>,
) {
    let tell = |events| drop(session.send((partition, events)));
    while !session.is_closed() {
        match cluster.open_feed(&port, partition).await {
            Ok(Some((requests, mut responses))) => {
                tell(FeedEvent::Connected(requests));
                // It ends once the leader has had the session's last request.
                while let Some(response) = responses.next().await {
                    tell(FeedEvent::Tasks(response.tasks));
                }
            }
            Ok(None) => {}
            Err(refusal) => return tell(FeedEvent::Refused(refusal)),
        }
        cluster.pause_before_next_feed().await;
    }
}

type Ends = (mpsc::UnboundedSender<FeedRequest>, BoxStream<'static, FeedResponse>);

impl Cluster {
    /// Opens a feed of a worker port's tasks at the present leader of a partition. `None` if that
    /// has failed, and another try may succeed.
    pub(super) async fn open_feed(
        &self,
        port: &PortId,
        partition: u32,
    ) -> Result<Option<Ends>, Refusal> {
        let (application, port) = (port.application.to_string(), port.port.to_string());
        let first = FeedRequest { partition, application, port, ..FeedRequest::default() };
        let (requests, mut rest) = mpsc::unbounded_channel();
        match self.feed(first, stream::poll_fn(move |context| rest.poll_recv(context))).await {
            Ok(responses) => Ok(Some((requests, responses))),
            Err(refusal) if matches!(refusal.kind(), Kind::NotFound | Kind::Conflict) => {
                Err(refusal)
            }
            Err(_) => Ok(None),
        }
    }

    pub(super) async fn pause_before_next_feed(&self) {
        tokio::time::timeout(RECONNECT, self.next_view()).await.ok();
    }

    async fn feed(
        &self,
        first: FeedRequest,
        rest: impl Stream<Item = FeedRequest> + Send + 'static,
    ) -> Result<BoxStream<'static, FeedResponse>, Refusal> {
        if let Some(leader) = self.leader(first.partition) {
            return leader.feed(first, rest);
        }
        let (link, cluster, moved) = self.route(first.partition)?;
        let responses = link.feed(stream::iter([FeedRequest { cluster, ..first }]).chain(rest));
        let mut responses = responses.take_until(moved).boxed();
        let greeting = responses.next().await.ok_or_else(Refusal::not_leader)?;
        greeting.refusal.map_or(Ok(responses), Err)
    }
}
