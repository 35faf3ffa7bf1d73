//! The supervisor: whether a node runs, and how long it pauses when the quorum is gone.
//!
//! ```text
//! starting ─▶ running ──no quorum──▶ paused ──pause ends──▶ restarting ──quorum──▶ running
//!                                       ▲── restart timeout; pause doubles ──┘
//! ```

use std::time::{Duration, Instant};

use fermata_proto::v1::NodeState;
use tracing::{error, info, warn};

use crate::config::{Backoff, show};

const RESTART_FIRST: Duration = Duration::from_millis(100);
const RESTART_MAX: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Condition {
    pub(crate) state: NodeState,
    /// Which attempt to restart is next or under way. It is 0 while the node runs.
    pub(crate) attempt: u32,
    /// When the pause, or the attempt, ends.
    pub(crate) until: Option<Instant>,
    /// Why it has paused. It is empty while the node runs.
    pub(crate) cause: String,
}

impl Condition {
    /// A node that is not awake processes nothing.
    pub(crate) fn is_awake(&self) -> bool {
        !matches!(self.state, NodeState::Paused | NodeState::Restarting)
    }
}

/// The caller passes in the time, so that a test can simulate hours.
pub(crate) struct Supervisor {
    backoff: Backoff,
    pub(crate) condition: Condition,
    pause: Duration,
    /// When each partition last had a quorum, or else when it was given a fresh chance.
    seen_at: Vec<Instant>,
}

impl Supervisor {
    pub(crate) fn new(backoff: Backoff, now: Instant) -> Self {
        let condition = Condition { state: NodeState::Starting, ..Condition::default() };
        Self { pause: backoff.pause_initial, backoff, condition, seen_at: vec![now] }
    }

    pub(crate) fn is_lost(&self, partition: usize, now: Instant) -> bool {
        now.duration_since(self.seen_at[partition]) >= self.backoff.quorum_timeout
    }

    /// Leaves some time out of how long the partitions have had no quorum.
    pub(crate) fn discount(&mut self, time: Duration) {
        self.seen_at.iter_mut().for_each(|seen_at| *seen_at += time);
    }

    /// `quorums` says for each partition whether it has one. Returns whether the state has changed.
    pub(crate) fn observe(&mut self, now: Instant, quorums: &[bool]) -> bool {
        self.seen_at.resize(quorums.len(), self.seen_at[0]);
        for (seen_at, _) in self.seen_at.iter_mut().zip(quorums).filter(|(_, has)| **has) {
            *seen_at = now;
        }
        let lost: Vec<_> =
            (0..quorums.len()).filter(|it| !quorums[*it] && self.is_lost(*it, now)).collect();
        let Condition { state, attempt, until, .. } = self.condition;
        let (has_any, is_due) = (quorums.contains(&true), until.is_some_and(|until| now >= until));
        match state {
            NodeState::Paused if has_any && self.backoff.wake_on_quorum => self.resume(now),
            NodeState::Paused if is_due => {
                info!(event = "restarting", attempt, "restarting");
                self.condition.state = NodeState::Restarting;
                self.condition.until = Some(now + self.backoff.restart_timeout);
            }
            NodeState::Restarting if has_any => self.resume(now),
            NodeState::Restarting if is_due => {
                self.pause = self.pause.saturating_mul(2);
                self.pause(now);
            }
            NodeState::Paused | NodeState::Restarting => {}
            _ if lost.len() == quorums.len() => self.pause(now),
            NodeState::Starting if lost.is_empty() && quorums.contains(&false) => {}
            NodeState::Starting | NodeState::Degraded if lost.is_empty() => {
                info!(event = "running", "running");
                self.condition.state = NodeState::Running;
            }
            NodeState::Starting | NodeState::Running if !lost.is_empty() => {
                warn!(event = "degraded", partitions = ?lost, "degraded: some partitions have no quorum");
                self.condition.state = NodeState::Degraded;
            }
            _ => {}
        }
        self.condition.state != state
    }

    fn pause(&mut self, now: Instant) {
        let waited = self.seen_at.iter().map(|seen_at| now - *seen_at).min().unwrap_or_default();
        let waited = Duration::from_secs(waited.as_secs()).max(self.backoff.quorum_timeout);
        self.pause = self.pause.min(self.backoff.pause_max);
        let (attempt, pause_ms) = (self.condition.attempt + 1, self.pause.as_millis() as u64);
        let cause = format!("no partition has had a quorum for {}", show(waited));
        warn!(event = "paused", pause_ms, attempt, cause, "paused");
        self.condition =
            Condition { state: NodeState::Paused, attempt, until: Some(now + self.pause), cause };
    }

    fn resume(&mut self, now: Instant) {
        info!(event = "resumed", "resumed");
        self.seen_at.fill(now);
        self.pause = self.backoff.pause_initial;
        self.condition = Condition { state: NodeState::Running, ..Condition::default() };
    }
}

/// Runs a port's task until it returns, and starts it again whenever it panics.
pub(crate) async fn keep_running<F>(name: String, start: impl Fn() -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let mut pause = RESTART_FIRST;
    while tokio::spawn(start()).await.is_err_and(|failure| failure.is_panic()) {
        error!(
            event = "task_failed",
            task = name,
            pause_ms = pause.as_millis() as u64,
            "a task has failed"
        );
        tokio::time::sleep(pause).await;
        pause = (2 * pause).min(RESTART_MAX);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use NodeState::{Degraded, Paused, Restarting, Running};

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    /// The minute of each change, from when `quorum_timeout` first runs out.
    fn changes(
        wake_on_quorum: bool,
        minutes: u32,
        quorums: impl Fn(u32) -> [bool; 2],
    ) -> Vec<(u32, NodeState)> {
        let backoff = Backoff {
            quorum_timeout: MINUTE,
            pause_initial: MINUTE,
            pause_max: 10 * MINUTE,
            restart_timeout: 30 * MINUTE,
            wake_on_quorum,
        };
        let start = Instant::now();
        let mut supervisor = Supervisor::new(backoff, start);
        supervisor.observe(start, &[true, true]);
        let observe = |minute| {
            let has_changed = supervisor.observe(start + (minute + 1) * MINUTE, &quorums(minute));
            has_changed.then_some((minute, supervisor.condition.state))
        };
        (0..minutes).filter_map(observe).collect()
    }

    #[test]
    fn the_pause_doubles_up_to_its_cap() {
        let (minutes, states): (Vec<_>, Vec<_>) =
            changes(true, 190, |_| [false; 2]).into_iter().unzip();
        assert_eq!(minutes, [0, 1, 31, 33, 63, 67, 97, 105, 135, 145, 175, 185]);
        assert_eq!(states, [Paused, Restarting].repeat(6));
    }

    #[test]
    fn a_quorum_ends_the_pause_at_once_and_resets_the_back_off() {
        let changes = changes(true, 70, |minute| [minute == 64; 2]);
        assert_eq!(changes[4..], [(63, Paused), (64, Running), (65, Paused), (66, Restarting)]);
    }

    #[test]
    fn without_waking_the_pause_runs_its_course() {
        let changes = changes(false, 70, |minute| [minute >= 64; 2]);
        assert_eq!(changes[4..], [(63, Paused), (67, Restarting), (68, Running)]);
    }

    #[test]
    fn losing_some_partitions_only_degrades() {
        assert_eq!(changes(true, 10, |minute| [true, minute > 4]), [(0, Degraded), (5, Running)]);
    }

    #[tokio::test]
    async fn a_task_that_panics_is_started_again() {
        static STARTS: AtomicU32 = AtomicU32::new(0);
        keep_running("task".into(), async || assert_eq!(STARTS.fetch_add(1, Ordering::Relaxed), 2))
            .await;
        assert_eq!(STARTS.load(Ordering::Relaxed), 3);
    }
}
