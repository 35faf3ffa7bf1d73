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
    let (application, port) = (port.application.to_string(), port.port.to_string());
    let first = FeedRequest { partition, application, port, ..FeedRequest::default() };
    while !session.is_closed() {
        let (requests, mut rest) = mpsc::unbounded_channel();
        let rest = stream::poll_fn(move |context| rest.poll_recv(context));
        match cluster.feed(first.clone(), rest).await {
            Ok(mut responses) => {
                tell(FeedEvent::Connected(requests));
                // It ends once the leader has had the session's last request.
                while let Some(response) = responses.next().await {
                    tell(FeedEvent::Tasks(response.tasks));
                }
            }
            Err(refusal) if matches!(refusal.kind(), Kind::NotFound | Kind::Conflict) => {
                tell(FeedEvent::Refused(refusal));
                return;
            }
            Err(_) => {}
        }
        tokio::time::timeout(RECONNECT, cluster.next_view()).await.ok();
    }
}

impl Cluster {
    /// Opens a feed of a worker port's tasks at the present leader of a partition.
    pub(super) async fn feed(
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
