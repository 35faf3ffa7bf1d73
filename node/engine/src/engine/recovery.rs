//! Takes over a partition after a restore or a recovery, and prepares one for a backup.

use jiff::Timestamp;

use crate::Engine;
use crate::deployment::restore;
use crate::message_box::outbound::doubt;
use crate::model::records::{Clock, CopyRef};
use crate::state::{Row, Table, rewind, salts};

const COPIES_PER_TURN: usize = 64;

/// More sequence numbers than a partition's ordered ports can use in a millisecond.
const SEQUENCES_PER_MILLISECOND: u64 = 1_000;

impl Engine {
    /// Checks the next few copies that were stored at a rewind, and puts in doubt those that an
    /// at-most-once port may have sent. A new leader starts from the beginning. Returns false if no
    /// sweep is needed.
    pub(crate) fn sweep(&mut self) -> bool {
        let state = &mut self.state;
        if !state.rewind.needs_sweep() {
            return false;
        }
        let catalog = state.catalog.clone();
        let mut ports = catalog.applications().flat_map(|it| it.application.send_ports.values());
        let limit = if ports.any(doubt::applies_to) { COPIES_PER_TURN } else { 0 };
        let page = state.rows.scan(&Row::new(Table::Copy), &state.rewind.cursor, limit);
        let Some((last, _)) = page.last() else {
            state.rewind.stored.needs_sweep = false;
            rewind::save(state);
            state.commit();
            state.dispatcher.check_all(&catalog);
            return true;
        };
        state.rewind.cursor = Row::from(last).bytes(&[0]);
        for (key, _) in page {
            // If this fails, the port still checks again before it sends.
            self.transact_or_skip(|state| doubt::review(state, &CopyRef::from_tail(&key)));
        }
        true
    }

    /// Records a rewind if the rows are from an earlier epoch than the engine. Call it right after
    /// [`Self::open`]. `restored_epoch` is the epoch that a restore has begun, or 0.
    pub fn take_over(&mut self, now: Timestamp, restored_epoch: u32) {
        self.advance(now);
        let state = &mut self.state;
        let clock: Clock = state.rows.get(&Row::new(Table::Clock)).unwrap_or_default();
        let stored = &mut state.rewind.stored;
        let is_restored = stored.restored_epoch < restored_epoch;
        if !is_restored && clock.epoch >= state.share.epoch {
            return;
        }
        (stored.epoch, stored.needs_sweep) = (state.share.epoch, true);
        (stored.lost_from, stored.lost_until) = (clock.now, state.now);
        // Skip the sequence numbers that partners saw in the lost time. This stays below 2^53.
        let unseen = state.now.unsigned_abs() * SEQUENCES_PER_MILLISECOND;
        state.last_sequence = state.last_sequence.max(unseen);
        if is_restored {
            stored.restored_epoch = restored_epoch;
            restore::begin(state);
        }
        rewind::save(state);
        state.commit();
    }

    /// Call this just before a backup's snapshot is taken.
    pub fn prepare_backup(&mut self) {
        salts::prepare_backup(&mut self.state);
        self.state.commit();
    }
}
