//! The exchange between partitions: numbered signals, in one sequence for each pair.
//!
//! Invariant: a signal is written in the transaction that causes it, and takes effect in the one
//! that moves the receiver's cursor past it. So each takes effect once and in order, however often
//! and however late its shipment arrives, with no distributed transaction.

mod outbox;

pub(crate) use self::outbox::{
    admit, broadcast, confirm, epoch_of, fence, send, sent_marker, ship,
};
use crate::model::records::{Channel, SignalRef};
use crate::state::{Row, State, Table};

/// Signals that have yet to be confirmed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fence(Vec<SignalRef>);

impl Fence {
    pub(crate) fn of(state: &State, sent_signals: &[SignalRef]) -> Self {
        let is_open = |it: &&SignalRef| it.number > channel(state, it.partition).confirmed;
        Self(sent_signals.iter().filter(is_open).copied().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether all are confirmed. `cursor` gives the number of the last signal that a partition has
    /// confirmed.
    pub fn is_passed(&self, cursor: impl Fn(u32) -> u64) -> bool {
        self.0.iter().all(|it| cursor(it.partition) >= it.number)
    }
}

pub(crate) fn channel_row(partition: u32) -> Row {
    Row::new(Table::Channel).number(partition.into())
}

pub(crate) fn channel(state: &State, partition: u32) -> Channel {
    state.rows.get(&channel_row(partition)).unwrap_or_default()
}
