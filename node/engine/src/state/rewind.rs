//! A rewind: a restore or a recovery has put the partition back to an earlier point.
//!
//! The partners outside have not gone back with it. So each rewind begins a recovery epoch, new
//! work is stamped with that epoch, and whatever descends from work of an earlier one may have been
//! done before.

use std::ops::RangeInclusive;
use std::sync::Weak;

use jiff::Timestamp;

use super::{Row, Rows, State, Table};
use crate::Catalog;
use crate::model::{records, time};

pub(crate) struct Rewind {
    pub(crate) stored: records::Rewind,
    /// The next row for the sweep that puts deliveries in doubt.
    pub(crate) cursor: Row,
    /// The catalog that the restore pauses agree with.
    pub(crate) checked_catalog: Weak<Catalog>,
}

impl Rewind {
    pub(crate) fn open(rows: &Rows) -> Self {
        let stored = rows.get(&Row::new(Table::Rewind)).unwrap_or_default();
        Self { stored, cursor: Row::new(Table::Copy), checked_catalog: Weak::new() }
    }

    /// The current recovery epoch. 0 if the partition has never been put back.
    pub(crate) fn epoch(&self) -> u32 {
        self.stored.epoch
    }

    /// Whether work of this epoch may have been done before.
    pub(crate) fn may_repeat(&self, epoch: Option<u32>) -> bool {
        epoch.unwrap_or(0) < self.stored.epoch
    }

    /// The period whose work the partition has lost.
    pub(crate) fn lost_time(&self) -> RangeInclusive<Timestamp> {
        time::timestamp(self.stored.lost_from)..=time::timestamp(self.stored.lost_until)
    }

    /// Whether stored deliveries have yet to be checked for doubt. See `Engine::sweep`.
    pub(crate) fn needs_sweep(&self) -> bool {
        self.stored.needs_sweep
    }
}

pub(crate) fn save(state: &mut State) {
    state.rows.put(Row::new(Table::Rewind), &state.rewind.stored);
}
