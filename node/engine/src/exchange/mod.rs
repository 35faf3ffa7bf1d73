//! The exchange between partitions: numbered signals, in one sequence for each pair.
//!
//! Invariant: a signal is written in the transaction that causes it, and takes effect in the one
//! that moves the receiver's cursor past it. So each takes effect once and in order, however often
//! and however late its shipment arrives, with no distributed transaction.

mod inbox;
mod outbox;

use bytes::Bytes;

pub(crate) use self::outbox::{
    Shipping, admit, broadcast, confirm, era_of, fence, mark, send, ship,
};
use crate::records::{Channel, Forward};
use crate::state::{Row, State, Table};

/// Which part of a cluster's work an engine has.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub partition: u32,
    /// From 1 to [`SLOTS`](crate::SLOTS).
    pub partitions: u32,
    /// How often the partitions have been put back to points that may not fit together.
    pub era: u32,
}

impl Share {
    pub const WHOLE: Self = Self { partition: 0, partitions: 1, era: 0 };

    fn others(self) -> impl Iterator<Item = u32> {
        (0..self.partitions).filter(move |other| *other != self.partition)
    }
}

/// Signals for [`Engine::receive`](crate::Engine::receive) in another partition.
#[derive(Clone, Debug)]
pub struct Shipment {
    pub to: u32,
    pub signals: Bytes,
}

/// Signals that have yet to be confirmed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fence(Vec<Forward>);

impl Fence {
    pub(crate) fn of(state: &State, forwards: &[Forward]) -> Self {
        let is_open = |it: &&Forward| it.number > channel(state, it.partition).confirmed;
        Self(forwards.iter().filter(is_open).copied().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `cursor` gives what a partition has last answered to a shipment.
    pub fn is_passed(&self, cursor: impl Fn(u32) -> u64) -> bool {
        self.0.iter().all(|it| cursor(it.partition) >= it.number)
    }
}

fn channel_row(partition: u32) -> Row {
    Row::new(Table::Channel).number(partition.into())
}

fn channel(state: &State, partition: u32) -> Channel {
    state.rows.get(&channel_row(partition)).unwrap_or_default()
}
