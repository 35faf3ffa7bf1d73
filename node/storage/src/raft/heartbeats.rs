//! A failure detector for the leader, from the times at which its appends reach this node.
//!
//! Raft's own election timer runs on a thread that a large entry can block, and its timeout does
//! not adapt to a slow machine. This detector can only delay an election, so it cannot make one
//! unsafe.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::records::Vote;

/// Below Raft's own timeout, so that the failover from a leader that was not slow is not delayed.
const TIMEOUT_MIN: Duration = Duration::from_millis(500);
const TIMEOUT_MAX: Duration = Duration::from_secs(4);
/// How long a long gap between two appends keeps the timeout raised.
const GAP_REMEMBERED: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct Heartbeats(Mutex<Option<Arrivals>>);

struct Arrivals {
    last: (Vote, Instant),
    /// The longest recent gap between two appends of one leader, and when it ended.
    longest: (Duration, Instant),
}

impl Heartbeats {
    pub(crate) fn record(&self, leader: Vote) {
        let (mut arrivals, now) = (self.0.lock(), Instant::now());
        let arrivals = arrivals
            .get_or_insert(Arrivals { last: (leader, now), longest: (Duration::ZERO, now) });
        let (before, then) = std::mem::replace(&mut arrivals.last, (leader, now));
        let gap = if before == leader { now - then } else { Duration::ZERO };
        if gap >= arrivals.longest.0 || now - arrivals.longest.1 > GAP_REMEMBERED {
            arrivals.longest = (gap, now);
        }
    }

    pub(crate) fn have_stopped(&self) -> bool {
        self.0.lock().as_ref().is_none_or(|Arrivals { last, longest }| {
            last.1.elapsed() > (2 * longest.0).clamp(TIMEOUT_MIN, TIMEOUT_MAX)
        })
    }
}
