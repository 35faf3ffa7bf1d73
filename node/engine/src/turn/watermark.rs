//! The time up to which a turn sees events. A late turn decides each race as a prompt one would
//! have, so load, a restart or a suspension cannot change an outcome.

use super::{Flow, Halt, Turn};
use crate::instance::Progress;
use crate::message_box::remote_claims;
use crate::model::Millis;

pub(crate) struct Watermark {
    /// The current time, or the deadline of an enclosing scope if that has passed.
    limit: Millis,
    /// While branches run in time order: the time that they have reached, and that of the next
    /// event.
    walk: Option<(Millis, Millis)>,
}

impl Watermark {
    pub(super) fn new(now: Millis) -> Self {
        Self { limit: now, walk: None }
    }
}

impl Turn<'_> {
    /// Whether what happens at `time` can be seen yet.
    pub(crate) fn has_come(&mut self, time: Millis) -> bool {
        match &mut self.watermark.walk {
            Some((reached, next)) if time > *reached => {
                *next = time.min(*next);
                false
            }
            _ => time <= self.watermark.limit,
        }
    }

    /// Whether an enclosing scope's deadline has passed, so that a yield would time it out.
    pub(super) fn is_late(&self) -> bool {
        self.watermark.limit < self.now()
    }

    /// Whether `deadline` has come, and no earlier message for `waits` is still on its way from
    /// another partition.
    pub(crate) fn has_timed_out<'a>(
        &mut self,
        deadline: Millis,
        waits: impl IntoIterator<Item = &'a Progress>,
    ) -> bool {
        let mut keys = waits.into_iter().filter_map(|wait| match wait {
            Progress::Receiving { key, .. } => *key,
            _ => None,
        });
        self.has_come(deadline)
            && keys.all(|key| remote_claims::has_all_offers(self.state, key, deadline))
    }

    /// Runs steps as far as they had got by `deadline`.
    pub(crate) fn until(&mut self, deadline: Millis, run: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let limit = self.watermark.limit;
        self.watermark.limit = limit.min(deadline);
        let flow = run(self);
        self.watermark.limit = limit;
        flow
    }

    /// Runs branches once for each moment at which one of their waits has ended, earliest first.
    pub(crate) fn in_time_order(&mut self, mut run: impl FnMut(&mut Self) -> Flow) -> Flow {
        if self.watermark.walk.is_some() {
            return run(self);
        }
        let mut reached = Millis::MIN;
        loop {
            self.watermark.walk = Some((reached, Millis::MAX));
            let flow = run(self);
            match (&flow, self.watermark.walk.take()) {
                (Err(Halt::Wait), Some((_, next))) if next <= self.watermark.limit => {
                    reached = next
                }
                _ => return flow,
            }
        }
    }
}
