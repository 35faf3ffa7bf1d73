//! Virtual time, and what is to happen in it.

use std::collections::BTreeMap;

/// Milliseconds since the schedule began.
pub(crate) type Millis = i64;

pub(crate) struct Agenda<T> {
    /// By time, and then in the order in which they were added.
    events: BTreeMap<(Millis, u64), T>,
    added: u64,
}

impl<T> Agenda<T> {
    pub(crate) fn new() -> Self {
        Self { events: BTreeMap::new(), added: 0 }
    }

    pub(crate) fn add(&mut self, at: Millis, event: T) {
        self.added += 1;
        self.events.insert((at, self.added), event);
    }

    pub(crate) fn next_at(&self) -> Option<Millis> {
        self.events.keys().next().map(|(at, _)| *at)
    }

    pub(crate) fn pop(&mut self, until: Millis) -> Option<(Millis, T)> {
        let entry = self.events.first_entry().filter(|it| it.key().0 <= until)?;
        Some((entry.key().0, entry.remove()))
    }
}
