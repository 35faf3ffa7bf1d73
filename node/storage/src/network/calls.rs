//! openraft's network: the calls that this replica makes.

use std::io::{self, Read};
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, Stream, StreamExt};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::impls::EmptyNode;
use openraft::network::{RPCOption, RaftNetworkFactory, RaftNetworkV2};
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use tokio::sync::{Semaphore, mpsc};

use super::wire::{self, Kind, Request, Response};
use super::{Frames, Network, Traffic};
use crate::ReplicaId;
use crate::consensus::{Image, Snapshot, Types, Vote};

/// A follower holds this many appends in memory while its disk is busy.
const APPENDS_IN_FLIGHT_MAX: usize = 8;
const CHUNK_BYTES: u64 = 1 << 20;

type Appended<'a> = BoxStream<'a, Result<AppendResult<Types>, RPCError<Types>>>;

/// Both openraft's factory, which has this replica's id, and its client, which has the target's.
pub(crate) struct Peers {
    pub(crate) network: Arc<dyn Network>,
    pub(crate) replica: ReplicaId,
}

impl RaftNetworkFactory<Types> for Peers {
    type Network = Self;

    async fn new_client(&mut self, id: u64, _: &EmptyNode) -> Self {
        Self { network: self.network.clone(), replica: ReplicaId { id, ..self.replica } }
    }
}

fn unreachable(error: io::Error) -> Unreachable<Types> {
    Unreachable::new(&error)
}

async fn first(mut responses: Frames) -> Result<Response, Unreachable<Types>> {
    let frame = responses.next().await.unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()));
    wire::decode(frame).map_err(unreachable)
}

impl Peers {
    async fn ask(&self, request: &Request) -> Result<Response, Unreachable<Types>> {
        let requests = stream::iter([wire::encode(request)]).boxed();
        first(self.network.exchange(self.replica, Traffic::Control, requests)).await
    }

    async fn request_vote(
        &self,
        kind: Kind,
        request: VoteRequest<Types>,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let transfer_from = request.leadership_transfer_from.map(Into::into);
        let request = Request::new(kind, request.vote, request.last_log_id);
        let response = self.ask(&Request { transfer_from, ..request }).await?;
        let vote = Vote::from(response.vote.unwrap_or_default());
        Ok(VoteResponse::new(vote, response.log_id.map(Into::into), response.is_accepted))
    }
}

fn appended(Response { is_accepted, vote, log_id }: Response) -> AppendResult<Types> {
    match vote {
        _ if is_accepted => Ok(log_id.map(Into::into)),
        Some(vote) => Err(AppendError::HigherVote(vote.into())),
        None => {
            Err(AppendError::Conflict { log_id: log_id.unwrap_or_default().into(), hint: None })
        }
    }
}

impl RaftNetworkV2<Types> for Peers {
    type SnapshotData = Image;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        Ok(appended(self.ask(&Request::append(&request)).await?))
    }

    fn stream_append<'s, S>(
        &'s mut self,
        mut input: S,
        _: RPCOption,
    ) -> BoxFuture<'s, Result<Appended<'s>, RPCError<Types>>>
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    {
        // A heartbeat is the one stream that is known to hold a single request.
        let traffic = if input.size_hint().1 == Some(1) { Traffic::Control } else { Traffic::Bulk };
        let (sender, mut requests) = mpsc::unbounded_channel();
        let requests = stream::poll_fn(move |context| requests.poll_recv(context)).boxed();
        let window = Arc::new(Semaphore::new(APPENDS_IN_FLIGHT_MAX));
        let room = window.clone();
        // The log is read here, on Raft's thread, and only for as long as Raft listens.
        let feed = async move {
            while let Ok(permit) = room.acquire().await
                && let Some(request) = input.next().await
            {
                permit.forget();
                sender.send(wire::encode(&Request::append(&request))).ok();
                // Heartbeats must get a turn between two large entries.
                tokio::task::yield_now().await;
            }
            drop(sender);
            std::future::pending::<()>().await;
        };
        let responses = self.network.exchange(self.replica, traffic, requests).map(move |frame| {
            window.add_permits(1);
            Ok(appended(wire::decode(frame).map_err(unreachable)?))
        });
        std::future::ready(Ok(responses.take_until(feed).boxed())).boxed()
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let is_transfer = request.leadership_transfer_from.is_some();
        let kind = if is_transfer { Kind::TransferVote } else { Kind::Vote };
        self.request_vote(kind, request).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.request_vote(Kind::PreVote, request).await
    }

    async fn transfer_leader(
        &mut self,
        transfer: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let request =
            Request::new(Kind::Transfer, *transfer.from_leader(), transfer.last_log_id().copied());
        self.ask(&Request { successor: *transfer.to_node_id(), ..request }).await?;
        Ok(Ok(()))
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        // A failed read ends the stream without its last chunk, which the other side refuses.
        let (Snapshot { meta, snapshot: mut image }, (sender, mut chunks)) =
            (snapshot, mpsc::channel(1));
        std::thread::spawn(move || {
            loop {
                let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
                let length = (&mut image.bytes).take(CHUNK_BYTES).read_to_end(&mut chunk).ok()?;
                let (chunk, snapshot, size) =
                    (chunk.into(), Some((&meta).into()), Some(image.size));
                let request =
                    Request { chunk, snapshot, size, ..Request::new(Kind::Snapshot, vote, None) };
                sender.blocking_send(wire::encode(&request)).ok()?;
                if length == 0 {
                    return Some(());
                }
            }
        });
        let chunks = stream::poll_fn(move |context| chunks.poll_recv(context));
        tokio::select! {
            closed = cancel => Err(closed.into()),
            response = first(self.network.exchange(self.replica, Traffic::Bulk, chunks.boxed())) => {
                Ok(SnapshotResponse::new(response?.vote.unwrap_or_default().into()))
            }
        }
    }
}
