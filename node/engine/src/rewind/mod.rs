//! A partition that a restore or a recovery has put back to an earlier point.
//!
//! Its partners have not gone back with it. So each rewind begins an era, new work is stamped with
//! that, and whatever descends from work of an earlier era may have been done before.

pub(crate) mod standstill;
pub(crate) mod sweep;

use std::ops::RangeInclusive;
use std::sync::Weak;

use jiff::Timestamp;

use crate::lineage::salts;
use crate::records::{self, Clock};
use crate::state::{Row, Rows, State, Table};
use crate::{Catalog, Engine, time};

/// More than any partition can give to its ordered ports.
const SEQUENCES_PER_MILLISECOND: u64 = 1_000;

pub(crate) struct Rewind {
    stored: records::Rewind,
    /// Where the sweep goes on.
    cursor: Row,
    /// The catalog that the standstills agree with.
    tended: Weak<Catalog>,
}

impl Rewind {
    pub(crate) fn open(rows: &Rows) -> Self {
        let stored = rows.get(&Row::new(Table::Rewind)).unwrap_or_default();
        Self { stored, cursor: Row::new(Table::Copy), tended: Weak::new() }
    }

    /// 0 if the partition has never been put back.
    pub(crate) fn era(&self) -> u32 {
        self.stored.era
    }

    /// Whether work of this era may have been done before.
    pub(crate) fn repeats(&self, era: Option<u32>) -> bool {
        era.unwrap_or(0) < self.stored.era
    }

    /// When it may have been.
    pub(crate) fn lost_time(&self) -> RangeInclusive<Timestamp> {
        time::timestamp(self.stored.lost_from)..=time::timestamp(self.stored.lost_until)
    }

    pub(crate) fn needs_sweep(&self) -> bool {
        self.stored.needs_sweep
    }
}

fn save(state: &mut State) {
    state.rows.put(Row::new(Table::Rewind), &state.rewind.stored);
}

impl Engine {
    /// Notices if the rows are from an earlier era than the engine's share. It comes right after
    /// [`Self::open`]. `restored_era` is the era that a restore has begun, or 0.
    pub fn take_over(&mut self, now: Timestamp, restored_era: u32) {
        self.advance(now);
        let state = &mut self.state;
        let clock: Clock = state.rows.get(&Row::new(Table::Clock)).unwrap_or_default();
        let stored = &mut state.rewind.stored;
        let is_restored = stored.restored_era < restored_era;
        if !is_restored && clock.era >= state.share.era {
            return;
        }
        (stored.era, stored.needs_sweep) = (state.share.era, true);
        (stored.lost_from, stored.lost_until) = (clock.now, state.now);
        // Partners have seen numbers that the rows know nothing of. This stays below 2^53.
        let unseen = state.now.unsigned_abs() * SEQUENCES_PER_MILLISECOND;
        state.last_sequence = state.last_sequence.max(unseen);
        if is_restored {
            stored.restored_era = restored_era;
            standstill::begin(state);
        }
        save(state);
        state.commit();
    }

    /// A backup is about to be cut.
    pub fn prepare_backup(&mut self) {
        salts::prepare_backup(&mut self.state);
        self.state.commit();
    }
}
