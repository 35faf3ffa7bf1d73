//! Whether the leader seems to be there, by when its appends reach this node.
//!
//! Raft's own timer runs on a thread that a large entry can hold up, and knows no slow machine.
//! This only ever delays an election, and so cannot make one unsafe.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::records::Vote;

/// Below Raft's own timeout, so a leader that dies in good health is replaced no later for this.
const PATIENCE_MIN: Duration = Duration::from_millis(500);
const PATIENCE_MAX: Duration = Duration::from_secs(4);
/// How long a gap between two appends is held against the machine.
const MEMORY: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct Pulse(Mutex<Option<Beats>>);

struct Beats {
    last: (Vote, Instant),
    /// The longest recent gap after which the same leader went on, and when that ended.
    longest: (Duration, Instant),
}

impl Pulse {
    pub(crate) fn beat(&self, leader: Vote) {
        let (mut beats, now) = (self.0.lock(), Instant::now());
        let beats =
            beats.get_or_insert(Beats { last: (leader, now), longest: (Duration::ZERO, now) });
        let (before, then) = std::mem::replace(&mut beats.last, (leader, now));
        let gap = if before == leader { now - then } else { Duration::ZERO };
        if gap >= beats.longest.0 || now - beats.longest.1 > MEMORY {
            beats.longest = (gap, now);
        }
    }

    pub(crate) fn has_stopped(&self) -> bool {
        self.0.lock().as_ref().is_none_or(|Beats { last, longest }| {
            last.1.elapsed() > (2 * longest.0).clamp(PATIENCE_MIN, PATIENCE_MAX)
        })
    }
}
