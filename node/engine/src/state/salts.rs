//! A partition's salts.
//!
//! A publisher may use an idempotency key for a new message once its receipt has expired. So that
//! this gets another lineage, the salt for keys is renewed no later than the first receipt that was
//! made with it expires.

use super::{Row, State, Table};
use crate::model::records::Salts;
use crate::model::{Id, time};

pub(crate) fn open(state: &mut State) {
    match state.rows.get(&Row::new(Table::Salts)) {
        Some(stored) => state.salts = stored,
        None => {
            state.salts.uuids = Id::new(state.ids.random());
            renew(state);
        }
    }
}

fn renew(state: &mut State) {
    state.salts = Salts { keys: Id::new(state.ids.random()), keys_since: state.now, ..state.salts };
    state.rows.put(Row::new(Table::Salts), &state.salts);
}

/// What a receipt keeps of the salt that it is made with.
pub(crate) fn tag(state: &State) -> u32 {
    state.salts.keys.bits() as u32
}

pub(crate) fn record_expired(state: &mut State, its_tag: Option<u32>) {
    if its_tag == Some(tag(state)) {
        renew(state);
    }
}

/// A message that is published after a backup has the same lineage after a restore only if it gets
/// the backup's salt. So one that is near its end is renewed first.
pub(crate) fn prepare_backup(state: &mut State) {
    if time::after(state.salts.keys_since, state.limits.keep_idempotency_keys / 2) <= state.now {
        renew(state);
    }
}
