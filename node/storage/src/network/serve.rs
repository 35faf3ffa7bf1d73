//! Answers the calls that other replicas make.

use std::fs::File;
use std::future::ready;
use std::io::{self, Seek};
use std::sync::Arc;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use openraft::raft::{AppendError, AppendResult, TransferLeaderRequest};
use tokio::io::AsyncWriteExt;

use super::Frames;
use super::wire::{self, Kind, Request, Response};
use crate::consensus::{Image, Snapshot, Types};
use crate::raft::Raft;
use crate::raft::heartbeats::Heartbeats;
use crate::state::State;

type Requests = BoxStream<'static, io::Result<Request>>;

pub(crate) fn serve(
    partition: u32,
    raft: Raft,
    state: Arc<State>,
    heartbeats: Arc<Heartbeats>,
    frames: Frames,
) -> Frames {
    let note_heartbeat = move |request: &Request| {
        if request.kind() == Kind::Append {
            heartbeats.record(request.vote);
        }
    };
    let mut requests = frames.map(wire::decode::<Request>).inspect_ok(note_heartbeat).boxed();
    let responses = async move {
        let Some(first) = requests.try_next().await? else { return Ok(stream::empty().boxed()) };
        let response = match first.kind() {
            Kind::Append => {
                return Ok(append(&raft, stream::iter([Ok(first)]).chain(requests).boxed()));
            }
            Kind::Snapshot => install(partition, &raft, &state, first, requests).await?,
            Kind::Transfer => {
                let last = first.log_id.map(Into::into);
                let transfer = TransferLeaderRequest::new(first.vote.into(), first.successor, last);
                let outcome =
                    raft.handle_transfer_leader(transfer).await.map_err(io::Error::other)?;
                Response { is_accepted: outcome.is_ok(), ..Response::default() }
            }
            Kind::PreVote | Kind::Vote | Kind::TransferVote => vote(&raft, first).await?,
        };
        io::Result::Ok(stream::iter([Ok(response)]).boxed())
    };
    stream::once(responses).try_flatten().map_ok(|response| wire::encode(&response)).boxed()
}

fn append(raft: &Raft, requests: Requests) -> BoxStream<'static, io::Result<Response>> {
    // A request that cannot be read ends the stream, and the leader then starts another.
    let appends =
        requests.scan((), |(), request| ready(request.and_then(Request::into_append).ok()));
    raft.stream_append(appends).map_ok(appended).map_err(io::Error::other).boxed()
}

fn appended(result: AppendResult<Types>) -> Response {
    let (vote, log_id) = match result {
        Ok(matched) => (None, matched),
        Err(AppendError::Conflict { log_id: at, hint: _ }) => (None, Some(at)),
        Err(AppendError::HigherVote(vote)) => (Some(vote.into()), None),
    };
    Response { is_accepted: result.is_ok(), vote, log_id: log_id.map(Into::into) }
}

async fn vote(raft: &Raft, request: Request) -> io::Result<Response> {
    let answer = match request.kind() {
        Kind::PreVote => raft.pre_vote(request.into_vote()).await,
        _ => raft.vote(request.into_vote()).await,
    };
    let answer = answer.map_err(io::Error::other)?;
    let (vote, log_id) = (Some(answer.vote.into()), answer.last_log_id.map(Into::into));
    Ok(Response { is_accepted: answer.vote_granted, vote, log_id })
}

async fn install(
    partition: u32,
    raft: &Raft,
    state: &State,
    mut request: Request,
    mut rest: Requests,
) -> io::Result<Response> {
    let mut file = tokio::fs::File::from_std(state.scratch_file()?);
    let (folder, claim) = (state.snapshot_folder(), state.disk_budget().claim(partition));
    let (size, mut received) = (request.size.unwrap_or_default(), 0);
    while !request.chunk.is_empty() {
        let length = request.chunk.len() as u64;
        received += length;
        claim.expect_room(&folder, size.disk_needed(received).saturating_add(length))?;
        file.write_all(&request.chunk).await?;
        request = rest.try_next().await?.ok_or(io::ErrorKind::UnexpectedEof)?;
    }
    file.flush().await?;
    let mut file: File = file.into_std().await;
    file.rewind()?;
    let meta = request.snapshot.unwrap_or_default().into_meta();
    let snapshot = Snapshot { meta, snapshot: Image { bytes: Box::new(file), size } };
    let installed = raft.install_full_snapshot(request.vote.into(), snapshot);
    let vote = installed.await.map_err(io::Error::other)?.vote;
    Ok(Response { is_accepted: true, vote: Some(vote.into()), log_id: None })
}
