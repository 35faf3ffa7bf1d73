//! After a restore every port is stopped, until an operator starts it.
//!
//! No message or response can come meanwhile, so a restored wait for one must not run out: that
//! could cancel an order which was paid for long ago. An application stands still until one of its
//! send ports is started, and each such wait then gets back the time that it had left.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::message_box::schedules;
use crate::records::Standstill;
use crate::records::signal::{Kind, PortSwitch};
use crate::state::{Row, State, Table};
use crate::time::Millis;
use crate::{Catalog, PortId, catalog, exchange};

/// The most that a wait gets back: time for queues to drain, and for publishers to try again.
const GRACE_MAX: Millis = 10 * 60 * 1_000;
/// An overdue wait is looked at again after this share of the standstill so far, or a second.
const LOOK_DIVISOR: Millis = 8;

impl PortId {
    /// The port that a row of a backup says is stopped, if it is such a row.
    pub fn stopped_by(key: &[u8]) -> Option<Self> {
        (key.first() == Some(&(Table::StoppedPort as u8))).then(|| Self::in_key(key))?
    }
}

/// Also those of a version that is still on its way.
fn ports_of(catalog: &Catalog, name: &str) -> BTreeSet<PortId> {
    let versions = catalog.versions(name).last().into_iter().chain(catalog.upcoming(name));
    let names = versions.map(|it| &it.application);
    let names = names.flat_map(|it| it.receive_ports.keys().chain(it.send_ports.keys()));
    names.map(|port| PortId::new(name, port.clone())).collect()
}

pub(super) fn begin(state: &mut State) {
    let catalog = state.catalog.clone();
    let earlier = std::mem::take(&mut state.rewind.stored.standstills);
    for (_, stored) in state.rows.all::<crate::records::Application>(&Row::new(Table::Application))
    {
        let (name, mut ports) = (stored.name, Vec::new());
        // The backup may be of a cluster that had been restored, and not started.
        let unended = earlier.get(&name).filter(|it| it.until.is_none());
        let from = unended.map_or(state.rewind.stored.lost_from, |it| it.from);
        for port in ports_of(&catalog, &name) {
            let (application, port_name) = (name.clone(), port.port.to_string());
            if !catalog.is_stopped(&port) {
                state.rows.mark(Row::new(Table::StoppedPort).port(&port), true);
                ports.push(port_name.clone());
            } else if earlier.get(&name).is_some_and(|it| it.ports.contains(&port_name)) {
                ports.push(port_name.clone());
            }
            // Another partition may not have heard of the port yet.
            if state.share.partition == 0 {
                let switch = PortSwitch { application, port: port_name, is_stopped: true };
                exchange::broadcast(state, &Kind::Switch(switch));
            }
        }
        state.rewind.stored.standstills.insert(name, Standstill { from, until: None, ports });
    }
    catalog::install(state, None);
}

/// Whether a signal was sent before the last restore, so that it must not start a port.
pub(crate) fn is_outdated(state: &State, signal_number: u64) -> bool {
    exchange::era_of(signal_number) < state.rewind.stored.restored_era
}

/// Follows the ports that have been started or removed since it last looked.
pub(crate) fn tend(state: &mut State) {
    let (rewind, now) = (&mut state.rewind, state.now);
    if rewind.stored.standstills.is_empty() || rewind.tended.as_ptr() == Arc::as_ptr(&state.catalog)
    {
        return;
    }
    let catalog = state.catalog.clone();
    rewind.tended = Arc::downgrade(&catalog);
    let (before, mut started) = (rewind.stored.standstills.clone(), Vec::new());
    for (name, standstill) in &mut rewind.stored.standstills {
        let mut stopped = ports_of(&catalog, name);
        stopped.retain(|port| catalog.is_stopped(port));
        let id = |port: &str| PortId::new(name.as_str(), port);
        let gone = standstill.ports.extract_if(.., |port| !stopped.contains(&id(port)));
        started.extend(gone.map(|port| id(&port)));
        if is_live(&catalog, name) {
            standstill.until.get_or_insert(now);
        }
    }
    if rewind.stored.standstills != before {
        started.iter().for_each(|port| schedules::catch_up(state, port));
        super::save(state);
        state.commit();
    }
}

/// Whether one of an application's send ports runs, or it has no stopped port.
fn is_live(catalog: &Catalog, name: &str) -> bool {
    let (stopped, running): (Vec<_>, Vec<_>) =
        ports_of(catalog, name).into_iter().partition(|port| catalog.is_stopped(port));
    stopped.is_empty() || running.iter().any(|port| catalog.send_port(port).is_ok())
}

/// Whether an application has yet to go live. Lost messages are published again in that time.
pub(crate) fn is_on(state: &State, application: &str) -> bool {
    // The catalog may have changed since `tend` last ran.
    state.rewind.stored.standstills.get(application).is_some_and(|it| it.until.is_none())
        && !is_live(&state.catalog, application)
}

/// Whether it is a restore that has stopped a port, and not an operator.
pub(crate) fn holds(state: &State, port: &PortId) -> bool {
    let standstill = state.rewind.stored.standstills.get(&*port.application);
    standstill.is_some_and(|it| it.ports.iter().any(|name| **name == *port.port))
}

/// When a wait for a message or a response runs out, if it would at `due` without a restore. The
/// waiter is work of `era`. It is `Millis::MAX` while the application stands still.
pub(crate) fn deadline(state: &State, application: &str, era: Option<u32>, due: Millis) -> Millis {
    let stored = &state.rewind.stored;
    if era.unwrap_or(0) >= stored.restored_era {
        return due;
    }
    match stored.standstills.get(application).filter(|it| it.from < due) {
        None => due,
        Some(Standstill { until: None, .. }) => Millis::MAX,
        Some(&Standstill { from, until: Some(until), .. }) => {
            due.max(until + (due - from).min(GRACE_MAX))
        }
    }
}

/// When to look at such a wait next.
pub(crate) fn next_look(state: &State, application: &str, era: Option<u32>, due: Millis) -> Millis {
    if due > state.now {
        return due;
    }
    match deadline(state, application, era, due) {
        Millis::MAX => {
            let stood = state.now - state.rewind.stored.lost_until;
            state.now + (stood / LOOK_DIVISOR).clamp(1_000, GRACE_MAX)
        }
        deadline => deadline,
    }
}
