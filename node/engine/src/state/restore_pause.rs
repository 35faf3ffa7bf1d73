//! The pause after a restore, in which every port is stopped until an operator starts it.
//!
//! No message or response can arrive meanwhile, so a restored wait for one must not time out: that
//! could cancel an order which was paid for long ago. An application is paused until one of its
//! send ports is started, and each such wait then gets back the time that it had left.

use std::collections::BTreeSet;

use super::{Rewind, State, Table};
use crate::model::Millis;
use crate::model::records::RestorePause;
use crate::{Catalog, PortId};

/// The most that a wait gets back: time for queues to drain, and for publishers to try again.
const GRACE_MAX: Millis = 10 * 60 * 1_000;
/// An overdue wait is checked again after the pause's length so far divided by this, or after a
/// second if that is longer.
const CHECK_DIVISOR: Millis = 8;

impl PortId {
    /// The port that a row of a backup says is stopped, if it is such a row.
    pub fn stopped_by(key: &[u8]) -> Option<Self> {
        (key.first() == Some(&(Table::StoppedPort as u8))).then(|| Self::in_key(key))?
    }
}

/// An application's ports, including those of its upcoming version.
pub(crate) fn ports_of(catalog: &Catalog, name: &str) -> BTreeSet<PortId> {
    let versions = catalog.versions(name).last().into_iter().chain(catalog.upcoming(name));
    let names = versions.map(|it| &it.application);
    let names = names.flat_map(|it| it.receive_ports.keys().chain(it.send_ports.keys()));
    names.map(|port| PortId::new(name, port.clone())).collect()
}

/// Whether one of an application's send ports runs, or it has no stopped port.
pub(crate) fn is_live(catalog: &Catalog, name: &str) -> bool {
    let (stopped, running): (Vec<_>, Vec<_>) =
        ports_of(catalog, name).into_iter().partition(|port| catalog.is_stopped(port));
    stopped.is_empty() || running.iter().any(|port| catalog.send_port(port).is_ok())
}

/// Whether an application has yet to go live. Lost messages are published again in that time.
pub(crate) fn is_paused(state: &State, application: &str) -> bool {
    // The catalog may have changed since `update_pauses` last ran.
    state.rewind.stored.pauses.get(application).is_some_and(|it| it.until.is_none())
        && !is_live(&state.catalog, application)
}

/// Whether a restore, rather than an operator, has stopped a port.
pub(crate) fn has_stopped(state: &State, port: &PortId) -> bool {
    let pause = state.rewind.stored.pauses.get(&*port.application);
    pause.is_some_and(|it| it.ports.iter().any(|name| **name == *port.port))
}

impl Rewind {
    /// When a wait for a message or a response times out, given that it would at `due` without a
    /// restore. `epoch` is that of the waiting work. Returns `Millis::MAX` while the application is
    /// paused.
    pub(crate) fn deadline(&self, application: &str, epoch: Option<u32>, due: Millis) -> Millis {
        if epoch.unwrap_or(0) >= self.stored.restored_epoch {
            return due;
        }
        match self.stored.pauses.get(application).filter(|it| it.from < due) {
            None => due,
            Some(RestorePause { until: None, .. }) => Millis::MAX,
            Some(&RestorePause { from, until: Some(until), .. }) => {
                due.max(until + (due - from).min(GRACE_MAX))
            }
        }
    }
}

/// When to check next whether such a wait has timed out.
pub(crate) fn next_check(
    state: &State,
    application: &str,
    epoch: Option<u32>,
    due: Millis,
) -> Millis {
    if due > state.now {
        return due;
    }
    match state.rewind.deadline(application, epoch, due) {
        Millis::MAX => {
            let paused_for = state.now - state.rewind.stored.lost_until;
            state.now + (paused_for / CHECK_DIVISOR).clamp(1_000, GRACE_MAX)
        }
        deadline => deadline,
    }
}
