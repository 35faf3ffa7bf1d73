//! A version's life in each partition: prepared, activated, drained.
//!
//! Invariant: a version is activated nowhere until every partition has prepared it, and is dropped
//! nowhere until every partition has drained it. So every partition has the subscriptions of all
//! live instances.

use std::sync::Arc;

use fermata_language::{Application, Source};

use super::rebuild_catalog;
use crate::model::records;
use crate::model::records::{signal::Kind, signal::PortSwitch, signal::Rollout};
use crate::state::versions::{self, record, version_row};
use crate::state::{Row, State, Table};
use crate::{Fence, PortId, Version, exchange};

fn save(state: &mut State, stored: &records::Application, compiled: Option<Version>) {
    versions::put(state, stored);
    rebuild_catalog(state, compiled.map(Arc::new));
}

/// Stores a version as upcoming. It is activated once the signals of the open transaction are
/// confirmed.
pub(crate) fn prepare(state: &mut State, next: Rollout, application: Option<Application>) {
    let Rollout { application: name, version: number, source } = next;
    let (stored, source) = (record(state, &name), source.unwrap_or_default());
    if stored.is_deployed && stored.newest >= number {
        return;
    }
    state.rows.put(version_row(&name, number), &source);
    let (deployed_at, source) = (source.deployed_at, Source::from(source));
    let compiled = application.map(|it| Version::new(number, deployed_at, &source, it));
    let awaited = state.sent_signals.clone();
    save(state, &records::Application { upcoming: Some(number), awaited, ..stored }, compiled);
}

/// In the first partition: activates the versions that every other has confirmed.
pub(crate) fn activate_prepared(state: &mut State) {
    if state.share.partition != 0 {
        return;
    }
    for (name, version) in &state.catalog.clone().upcoming {
        if Fence::of(state, &record(state, name).awaited).is_empty() {
            let (application, version) = (name.to_string(), version.number);
            activate(state, &application, version);
            let signal = Kind::Activate(Rollout { application, version, source: None });
            exchange::broadcast(state, &signal);
        }
    }
}

/// Makes an upcoming version the newest. Any partition may, once one has.
pub(crate) fn activate(state: &mut State, name: &str, number: u32) {
    if state.catalog.upcoming(name).is_some_and(|upcoming| upcoming.number == number) {
        let mut stored = superseded(record(state, name));
        (stored.newest, stored.upcoming, stored.is_deployed) = (number, None, true);
        stored.awaited.clear();
        save(state, &stored, None);
    }
}

pub(crate) fn undeploy(state: &mut State, name: &str) {
    for port in state.catalog.clone().stopped.iter().filter(|port| &*port.application == name) {
        state.rows.delete(Row::new(Table::StoppedPort).port(port));
    }
    save(state, &superseded(record(state, name)), None);
}

fn superseded(mut stored: records::Application) -> records::Application {
    if std::mem::take(&mut stored.is_deployed) {
        stored.draining.entry(stored.newest).or_default();
    }
    stored
}

impl PortSwitch {
    pub(super) fn new(port: &PortId, is_stopped: bool) -> Self {
        Self { application: port.application.to_string(), port: port.port.to_string(), is_stopped }
    }
}

pub(crate) fn switch_port(state: &mut State, switch: &PortSwitch) {
    let port = PortId::new(switch.application.as_str(), switch.port.as_str());
    if state.catalog.is_stopped(&port) != switch.is_stopped {
        state.rows.mark(Row::new(Table::StoppedPort).port(&port), switch.is_stopped);
        rebuild_catalog(state, None);
    }
}

/// Tells every partition of the old versions whose last instance here has ended.
pub(crate) fn report_drained(state: &mut State) {
    let (catalog, own) = (state.catalog.clone(), state.share.partition);
    for (name, all) in catalog.versions.iter().filter(|(_, all)| all.len() > 1) {
        let live = state.counters.live_versions(name);
        for old in all[..all.len() - 1].iter().filter(|it| !live.contains(&it.number)) {
            let (stored, version) = (record(state, name), old.number);
            if stored.draining.get(&version).is_some_and(|it| !it.ids.contains(&own)) {
                drained(state, name, version, own);
                let signal = Rollout { application: stored.name, version, source: None };
                exchange::broadcast(state, &Kind::Drained(signal));
            }
        }
    }
}

pub(crate) fn drained(state: &mut State, name: &str, version: u32, partition: u32) {
    let mut stored = record(state, name);
    let done = &mut stored.draining.entry(version).or_default().ids;
    done.retain(|id| *id != partition);
    done.push(partition);
    if done.len() < state.share.partitions as usize {
        return versions::put(state, &stored);
    }
    stored.draining.remove(&version);
    save(state, &stored, None);
}

/// In the first partition, when an epoch begins: sends the versions and the stopped ports again,
/// since the other partitions may have lost them.
pub(crate) fn resend(state: &mut State) {
    let catalog = state.catalog.clone();
    for version in catalog.applications() {
        let (application, version) = (version.application.name.to_string(), version.number);
        let source = state.rows.get(&version_row(&application, version));
        let rollout = Rollout { application, version, source };
        exchange::broadcast(state, &Kind::Prepare(rollout.clone()));
        exchange::broadcast(state, &Kind::Activate(Rollout { source: None, ..rollout }));
    }
    for port in &catalog.stopped {
        exchange::broadcast(state, &Kind::Switch(PortSwitch::new(port, true)));
    }
}
