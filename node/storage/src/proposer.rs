//! Follows this node's standing in its Raft group, and carries a leader's batches into the log.
//!
//! Batches are handed to Raft without waiting for earlier ones, and answered strictly in order. The
//! first that is refused or void ends the term, so no later commit can succeed.

use std::convert::Infallible;
use std::sync::Arc;

use openraft::async_runtime::watch::WatchReceiver;
use openraft::impls::ProgressResponder;
use openraft::vote::leader_id_std::CommittedLeaderId;
use openraft::{ReadPolicy, ServerState};
use tokio::sync::{mpsc, watch};

use crate::consensus::{Outcome, Raft, SharedBatch};
use crate::error::{Result, StorageError};
use crate::leadership::{Leadership, Proposal};
use crate::state::State;

/// Publishes a leadership in `current` for each term that this node leads.
pub(crate) async fn lead_when_elected(
    raft: &Raft,
    state: &Arc<State>,
    current: &watch::Sender<Option<Leadership>>,
) -> Result<Infallible> {
    let mut led = 0;
    loop {
        let term = standing(raft, |leading| leading > Some(led)).await?.unwrap_or(led);
        led = term;
        // This waits for the term's first entry, and so for the whole log before it, to be applied.
        if !still_leads(raft, term).await {
            continue;
        }
        let (leadership, proposals) = Leadership::begin(term, state.clone());
        let _published = Published::new(current, &leadership);
        tokio::select! {
            biased;
            () = carry(raft, &leadership, proposals) => {
                // Nothing more can be written in this term, so the group needs another.
                if still_leads(raft, term).await {
                    raft.trigger().elect(false).await.map_err(StorageError::raft)?;
                }
            }
            changed = standing(raft, |leading| leading != Some(term)) => {
                changed?;
            }
        }
    }
}

/// Waits until `wanted` accepts the term that this node leads, if any, and returns that.
async fn standing(raft: &Raft, wanted: impl Fn(Option<u64>) -> bool) -> Result<Option<u64>> {
    let mut metrics = raft.server_metrics();
    loop {
        let leading = {
            let metrics = metrics.borrow_watched();
            (metrics.state == ServerState::Leader).then_some(metrics.vote.leader_id.term)
        };
        if wanted(leading) {
            return Ok(leading);
        }
        if metrics.changed().await.is_err() {
            let cause = raft.metrics().borrow_watched().running_state.clone().err();
            return Err(cause.map_or(StorageError::Stopped, StorageError::raft));
        }
    }
}

async fn still_leads(raft: &Raft, term: u64) -> bool {
    let confirmed = raft.ensure_linearizable(ReadPolicy::ReadIndex).await;
    confirmed.is_ok_and(|read| read.log_id().leader_id.term == term)
}

/// Returns when a proposal has failed.
async fn carry(
    raft: &Raft,
    leadership: &Leadership,
    mut proposals: mpsc::UnboundedReceiver<Proposal>,
) {
    let term = leadership.term();
    let (submitted, mut unanswered) = mpsc::unbounded_channel();
    let submit = async {
        while let Some(Proposal { batch, committed }) = proposals.recv().await {
            let mut outcome = None;
            if let Some(batch) = batch {
                let (responder, receiver) = ProgressResponder::complete_only();
                let write =
                    raft.write(SharedBatch(batch)).with_leader(CommittedLeaderId::new(term));
                if write.responder(responder).await.is_err() {
                    return;
                }
                outcome = Some(receiver);
            }
            submitted.send((outcome, committed)).ok();
        }
    };
    let answer = async {
        while let Some((outcome, committed)) = unanswered.recv().await {
            match outcome {
                Some(outcome) => match outcome.await {
                    Ok(Ok(written)) if written.data == Outcome::Applied => {
                        leadership.forget_oldest();
                    }
                    _ => return,
                },
                None if still_leads(raft, term).await => {}
                None => return,
            }
            committed.send(()).ok();
        }
    };
    tokio::select! {
        biased;
        () = submit => {}
        () = answer => {}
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
