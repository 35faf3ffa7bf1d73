//! Pauses every partition while a change that could strand work is checked and made.
//!
//! The first partition begins and ends a hold by signals, which stay in order with those of the
//! change. Invariant: a held partition takes signals, but the host gives it no other command that
//! could start work, and does not call [`Engine::work`](crate::Engine::work).

use super::install;
use crate::exchange;
use crate::model::records::{self, signal::Kind, signal::Rollout};
use crate::state::versions::{application_row, record, version_row};
use crate::state::{Row, State, Table};

pub(crate) fn begin(state: &mut State, application: &str) {
    let stored = records::Application { is_held: Some(true), ..record(state, application) };
    state.rows.put(application_row(application), &stored);
    install(state, None);
}

pub(crate) fn end_everywhere(state: &mut State) {
    exchange::broadcast(state, &Kind::EndHold(Rollout::default()));
    end(state);
}

pub(crate) fn end(state: &mut State) {
    let all = state.rows.all::<records::Application>(&Row::new(Table::Application));
    for (_, mut stored) in all.into_iter().filter(|(_, it)| it.is_held()) {
        if let Some(withdrawn) = stored.upcoming.take() {
            state.rows.delete(version_row(&stored.name, withdrawn));
        }
        (stored.is_held, stored.awaited) = (None, Vec::new());
        state.rows.put(application_row(&stored.name), &stored);
    }
    install(state, None);
}
