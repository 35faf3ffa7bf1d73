//! Offers a leadership while this replica leads with a quorum, and appends its batches to the
//! log.
//!
//! Batches are handed to Raft without waiting for earlier ones, and answered strictly in order.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use openraft::ReadPolicy;
use openraft::impls::ProgressResponder;
use openraft::vote::leader_id_std::CommittedLeaderId;
use tokio::sync::{mpsc, watch};

use super::{Leadership, Proposal};
use crate::consensus::Outcome;
use crate::error::Result;
use crate::raft::{Raft, status};
use crate::records::Batch;
use crate::state::State;

/// How long to wait when Raft has rejected a request, as it does until a quorum answers again.
const RETRY: Duration = Duration::from_millis(10);

pub(crate) async fn lead_when_elected(
    raft: &Raft,
    state: &Arc<State>,
    current: &watch::Sender<Option<Leadership>>,
) -> Result<Infallible> {
    loop {
        let term = status::leading(raft, |term| term.is_some()).await?.unwrap_or_default();
        tokio::select! {
            biased;
            changed = status::leading(raft, |leading| leading != Some(term)) => { changed?; }
            () = lead(raft, term, state, current) => {}
        }
    }
}

async fn lead(
    raft: &Raft,
    term: u64,
    state: &Arc<State>,
    current: &watch::Sender<Option<Leadership>>,
) {
    // Once this is applied, so is the whole log, with any batch of an earlier leadership.
    let blank = raft.write_blank().await.ok().map(|written| written.log_id);
    if !blank.is_some_and(|it| it.leader_id.term == term && state.expect_writable(it.index).is_ok())
    {
        return tokio::time::sleep(RETRY).await;
    }
    let (leadership, proposals) = Leadership::begin(term, state.clone());
    let _published = Published::new(current, &leadership);
    tokio::select! {
        biased;
        () = replicate(raft, &leadership, proposals) => {}
        () = leadership.ended() => {}
        () = status::quorum_lost(raft) => {}
    }
}

/// Hands a batch to Raft. The inner future gives the outcome, or `None` if Raft rejected it.
async fn submit(
    raft: &Raft,
    term: u64,
    batch: &Arc<Batch>,
) -> impl Future<Output = Option<Outcome>> + use<> {
    let (responder, written) = ProgressResponder::complete_only();
    let write = raft.write(batch.clone().into()).with_leader(CommittedLeaderId::new(term));
    write.responder(responder).await.ok();
    async { Some(written.await.ok()?.ok()?.data) }
}

/// Returns if a batch can never be applied.
async fn replicate(
    raft: &Raft,
    leadership: &Leadership,
    mut proposals: mpsc::UnboundedReceiver<Proposal>,
) {
    let term = leadership.term();
    let (submitted, mut unanswered) = mpsc::unbounded_channel();
    let submit_all = async {
        while let Some(Proposal { batch, committed }) = proposals.recv().await {
            let written = match batch {
                Some(batch) => Some((submit(raft, term, &batch).await, batch)),
                None => None,
            };
            submitted.send((written, committed)).ok();
        }
    };
    let answer = async {
        while let Some((written, committed)) = unanswered.recv().await {
            match written {
                Some((outcome, batch)) => {
                    if outcome.await != Some(Outcome::Applied)
                        && !resubmit(raft, term, &batch).await
                    {
                        return;
                    }
                    leadership.forget_oldest();
                }
                None => confirm(raft, term).await,
            }
            committed.send(()).ok();
        }
    };
    tokio::select! {
        biased;
        () = submit_all => {}
        () = answer => {}
    }
}

/// Raft rejects a batch when a slow disk has let the leader's lease expire, and the batches behind
/// it are then void. They are submitted again, to avoid an election. Returns whether the batch has
/// now been applied.
async fn resubmit(raft: &Raft, term: u64, batch: &Arc<Batch>) -> bool {
    loop {
        match submit(raft, term, batch).await.await {
            Some(outcome) => return outcome == Outcome::Applied,
            None => tokio::time::sleep(RETRY).await,
        }
    }
}

/// Waits for a quorum to confirm that this replica still leads.
async fn confirm(raft: &Raft, term: u64) {
    let confirmed = || raft.ensure_linearizable(ReadPolicy::ReadIndex);
    while !confirmed().await.is_ok_and(|read| read.log_id().leader_id.term == term) {
        tokio::time::sleep(RETRY).await;
    }
}

/// Offers a leadership for as long as this lives, and ends it however the term ends.
struct Published<'a>(&'a watch::Sender<Option<Leadership>>);

impl<'a> Published<'a> {
    fn new(current: &'a watch::Sender<Option<Leadership>>, leadership: &Leadership) -> Self {
        current.send_replace(Some(leadership.clone()));
        Published(current)
    }
}

impl Drop for Published<'_> {
    fn drop(&mut self) {
        if let Some(leadership) = self.0.send_replace(None) {
            leadership.end();
        }
    }
}
