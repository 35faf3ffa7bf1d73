//! A replica's status in its Raft group, and the timers that depend on it.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use openraft::async_runtime::watch::WatchReceiver;
use openraft::{Instant, RaftMetrics, ServerState};

use super::Raft;
use super::heartbeats::Heartbeats;
use crate::consensus::Types;
use crate::error::{Result, StorageError};

/// A leader that has not heard from a quorum for this long has lost it. A follower answers only
/// after a sync, so this is well above Raft's lease.
const SILENCE_MAX: Duration = Duration::from_secs(2);
const CHECK_INTERVAL: Duration = Duration::from_millis(200);
/// A replica that is no further behind than this many entries has caught up.
const LAG_MAX: u64 = 16;

/// What a replica knows of its group at one moment. Replicas are named by their Raft ids.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ReplicaStatus {
    pub term: u64,
    /// It leads, and a quorum answers it.
    pub leads: bool,
    /// It is a voter, and has applied nearly all that its leader has committed.
    pub is_current: bool,
    /// Empty while a change of the group is under way.
    pub voters: BTreeSet<u64>,
    /// If it leads, the other voters that answer and have nearly all of its log.
    pub successors: BTreeSet<u64>,
    /// The same, with learners.
    pub(crate) caught_up: BTreeSet<u64>,
}

impl ReplicaStatus {
    pub(crate) fn of(raft: &Raft) -> Self {
        let metrics = raft.metrics();
        let metrics = metrics.borrow_watched();
        let membership = metrics.membership_config.membership();
        let is_steady = metrics.committed_membership_config == metrics.membership_config
            && membership.get_joint_config().len() == 1
            && membership.non_write_voter_ids().next().is_none();
        let is_near = |own: Option<u64>, far: Option<u64>| own.map(|it| it + LAG_MAX) >= far;
        let answers = |id| {
            let heard = metrics.heartbeat.as_ref().and_then(|all| all.get(id)?.as_ref());
            heard.is_some_and(|heard| heard.elapsed() < SILENCE_MAX / 2)
        };
        let caught_up = metrics.replication.iter().flatten().filter(|(id, matched)| {
            **id != metrics.id
                && answers(*id)
                && is_near(matched.map(|it| it.index), metrics.last_log_index)
        });
        let caught_up: BTreeSet<_> = caught_up.map(|(id, _)| *id).collect();
        let [applied, committed] =
            [metrics.last_applied, metrics.cluster_committed].map(|id| id.map(|it| it.index));
        Self {
            term: metrics.current_term,
            leads: silence(&metrics).is_some_and(|silence| silence < SILENCE_MAX),
            is_current: membership.voter_ids().any(|id| id == metrics.id)
                && committed.is_some()
                && is_near(applied, committed),
            voters: membership.voter_ids().filter(|_| is_steady).collect(),
            successors: membership.voter_ids().filter(|id| caught_up.contains(id)).collect(),
            caught_up,
        }
    }
}

fn is_alone(metrics: &RaftMetrics<Types>) -> bool {
    metrics.membership_config.nodes().map(|(id, _)| *id).eq([metrics.id])
}

/// In a leader, the time since a quorum last answered, if one ever has.
fn silence(metrics: &RaftMetrics<Types>) -> Option<Duration> {
    match metrics.state {
        ServerState::Leader if metrics.membership_config.voter_ids().eq([metrics.id]) => {
            Some(Duration::ZERO)
        }
        ServerState::Leader => Some(metrics.last_quorum_acked.as_ref()?.elapsed()),
        _ => None,
    }
}

/// Waits until `wanted` accepts the term that this replica leads, if any, and returns that.
pub(crate) async fn leading(
    raft: &Raft,
    wanted: impl Fn(Option<u64>) -> bool,
) -> Result<Option<u64>> {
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

/// Waits for the next periodic check. A replica that is alone waits until its group changes.
async fn next_check(raft: &Raft) {
    let mut group = raft.server_metrics();
    group.borrow_and_update();
    let is_alone = is_alone(&raft.metrics().borrow_watched());
    if !is_alone || group.changed().await.is_err() {
        tokio::time::sleep(CHECK_INTERVAL).await;
    }
}

pub(crate) async fn quorum_lost(raft: &Raft) {
    while silence(&raft.metrics().borrow_watched()).is_none_or(|silence| silence < SILENCE_MAX) {
        next_check(raft).await;
    }
}

/// Switches Raft's timers on and off. Heartbeats run only if there are other replicas, and
/// elections only once the leader seems dead. A leader that can send but not receive pauses its
/// heartbeats for two seconds in five, or they would keep the others from electing a new leader.
pub(crate) async fn control_timers(raft: &Raft, heartbeats: &Heartbeats) -> Infallible {
    loop {
        let (is_alone, silence) = {
            let metrics = raft.metrics();
            let metrics = metrics.borrow_watched();
            (is_alone(&metrics), silence(&metrics).unwrap_or_default())
        };
        raft.runtime_config().tick(!is_alone);
        raft.runtime_config().elect(heartbeats.have_stopped());
        raft.runtime_config().heartbeat(silence.as_secs() % 5 < 3);
        next_check(raft).await;
    }
}
