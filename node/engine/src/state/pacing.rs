//! Keeps a batch or a loop from running far ahead of a fast port.
//!
//! Messages are made faster than any port takes them. A short queue never leaves memory and the log,
//! while a long one is written to the archive and read back, which makes each message cost half as
//! much again. So once the queues are long, such a *producer* makes one message for each that is
//! delivered. A slow or stopped port holds up nothing, since each delivery can pause it only briefly.

use super::{Count, State};
use crate::InstanceId;
use crate::model::Millis;

/// The longest that producers pause for one delivery, and for a burst of them.
const MICROS_PER_DELIVERY: i64 = 200;
const PAUSE_MICROS_MAX: i64 = 20_000;
const CREDIT_MAX: i64 = 1_024;

#[derive(Default)]
pub(crate) struct Pacing {
    /// The latest deliveries, less what producers have made meanwhile. They pause only without any.
    credit: i64,
    /// Engine time, in microseconds.
    until: i64,
    /// How many messages the current turn has sent.
    pub(crate) sends: i64,
    /// The instances that are parked until the pause ends.
    pub(crate) paused: Vec<InstanceId>,
}

impl Pacing {
    pub(crate) fn count_delivery(&mut self, now: Millis) {
        let now = now * 1_000;
        self.credit = CREDIT_MAX.min(self.credit + 1);
        self.until = (self.until.max(now) + MICROS_PER_DELIVERY).min(now + PAUSE_MICROS_MAX);
    }

    pub(crate) fn count_made(&mut self, messages: i64) {
        self.credit = (self.credit - messages).max(-CREDIT_MAX);
    }
}

impl State {
    /// If producers are to pause, when they go on at the latest.
    pub(crate) fn paused_until(&self) -> Option<Millis> {
        let until = self.pacing.until / 1_000;
        let is_long = || self.counters.total(Count::MessagesQueued) > self.limits.unpaced_queue;
        (self.pacing.credit <= 0 && until > self.now && is_long()).then_some(until)
    }
}
