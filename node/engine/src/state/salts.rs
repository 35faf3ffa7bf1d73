//! A partition's salts.
//!
//! A publisher may reuse an idempotency key for a new message once the key's record has expired.
//! That message needs another lineage, so the salt for keys is renewed by the time that the first
//! record made with it expires.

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

/// Identifies the current salt for keys. Each idempotency record stores this.
pub(crate) fn tag(state: &State) -> u32 {
    state.salts.keys.bits() as u32
}

pub(crate) fn record_expired(state: &mut State, its_tag: Option<u32>) {
    if its_tag == Some(tag(state)) {
        renew(state);
    }
}

/// Renews the salt for keys if it is near its end. A message that is published after a backup gets
/// the same lineage after a restore only if it uses the backup's salt.
pub(crate) fn prepare_backup(state: &mut State) {
    if time::after(state.salts.keys_since, state.limits.keep_idempotency_keys / 2) <= state.now {
        renew(state);
    }
}
