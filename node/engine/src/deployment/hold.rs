//! Pauses every partition while a change that could strand work is checked and made.
//!
//! The first partition begins and ends a hold by signals, which stay in order with those of the
//! change. Invariant: a held partition takes signals, but the host gives it no other command that
//! could start work, and does not call [`Engine::work`](crate::Engine::work).

use super::rebuild_catalog;
use crate::exchange;
use crate::model::records::{self, signal::Kind, signal::Rollout};
use crate::state::State;
use crate::state::versions::{self, record, version_row};

pub(crate) fn begin(state: &mut State, application: &str) {
    let stored = records::Application { is_held: Some(true), ..record(state, application) };
    versions::put(state, &stored);
    rebuild_catalog(state, None);
}

pub(crate) fn end_everywhere(state: &mut State) {
    exchange::broadcast(state, &Kind::EndHold(Rollout::default()));
    end(state);
}

pub(crate) fn end(state: &mut State) {
    for mut stored in versions::applications(state).filter(|it| it.is_held()) {
        if let Some(withdrawn) = stored.upcoming.take() {
            state.rows.delete(version_row(&stored.name, withdrawn));
        }
        (stored.is_held, stored.awaited) = (None, Vec::new());
        versions::put(state, &stored);
    }
    rebuild_catalog(state, None);
}
