//! The deployed applications.
//!
//! Invariant: a version never changes. The catalog holds each application's newest version, and
//! every older one that an instance still runs on.

mod deployment;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fermata_language::{Application, Name, ReceivePort, SendPort, Source};
use jiff::Timestamp;

pub(crate) use self::deployment::{deploy, set_port_stopped, undeploy};
use crate::message_box::Subscriptions;
use crate::state::{Row, State, Table};
use crate::{Effect, Notice, PortId, Rejection, records, time};

#[derive(Debug)]
pub struct Version {
    /// Counts from 1.
    pub number: u32,
    pub deployed_at: Timestamp,
    pub application: Application,
}

#[derive(Default)]
pub struct Catalog {
    /// Oldest first, and never empty.
    versions: BTreeMap<Name, Vec<Arc<Version>>>,
    stopped: BTreeSet<PortId>,
    pub(crate) subscriptions: Subscriptions,
}

impl Catalog {
    /// The newest version of each application.
    pub fn applications(&self) -> impl Iterator<Item = &Arc<Version>> {
        self.versions.values().filter_map(|versions| versions.last())
    }

    /// The versions of an application that are in use, oldest first.
    pub fn versions(&self, application: &str) -> &[Arc<Version>] {
        self.versions.get(application).map_or(&[], Vec::as_slice)
    }

    pub fn newest(&self, application: &str) -> Result<&Arc<Version>, Rejection> {
        self.versions(application).last().ok_or_else(|| {
            Rejection::unknown("application", application, self.versions.keys().map(|it| &**it))
        })
    }

    pub fn receive_port(&self, id: &PortId) -> Result<(&Application, &ReceivePort), Rejection> {
        let application = &self.newest(&id.application)?.application;
        let ports = &application.receive_ports;
        let unknown = || Rejection::unknown("receive port", &id.port, ports.keys().map(|it| &**it));
        Ok((application, ports.get(&id.port).ok_or_else(unknown)?))
    }

    pub fn send_port(&self, id: &PortId) -> Result<(&Arc<Version>, &SendPort), Rejection> {
        let version = self.newest(&id.application)?;
        let ports = &version.application.send_ports;
        let unknown = || Rejection::unknown("send port", &id.port, ports.keys().map(|it| &**it));
        Ok((version, ports.get(&id.port).ok_or_else(unknown)?))
    }

    pub fn is_stopped(&self, port: &PortId) -> bool {
        self.stopped.contains(port)
    }

    /// Whether a port of either direction has `on_failure: route`.
    pub(crate) fn routes_failures(&self, id: &PortId) -> bool {
        let Some(newest) = self.versions(&id.application).last() else { return false };
        let Application { receive_ports, send_ports, .. } = &newest.application;
        receive_ports.get(&id.port).is_some_and(|it| it.routes_failures)
            || send_ports.get(&id.port).is_some_and(|it| it.routes_failures)
    }

    pub(crate) fn version(&self, application: &str, number: u32) -> Option<&Arc<Version>> {
        self.versions(application).iter().find(|version| version.number == number)
    }
}

fn version_row(application: &str, number: u32) -> Row {
    Row::new(Table::Version).name(application).number(number.into())
}

/// Compiles a stored version.
pub(crate) fn load(state: &State, application: &str, number: u32) -> Result<Version, String> {
    let stored: records::Version =
        state.rows.get(&version_row(application, number)).ok_or("it is not stored")?;
    // It passed the limits of its day, and must not fail because they have been lowered since.
    let limits = fermata_language::Limits {
        application_bytes: usize::MAX,
        nesting: fermata_language::Limits::NESTING_MAX,
        ..state.limits.language.clone()
    };
    let source = Source { files: stored.files, settings: stored.settings };
    let (application, _warnings) =
        Application::compile(&source, &limits).map_err(|errors| errors.to_string())?;
    Ok(Version { number, deployed_at: time::timestamp(stored.deployed_at), application })
}

pub(crate) fn open(state: &mut State) {
    let mut versions = BTreeMap::<Name, Vec<_>>::new();
    let stored = state.rows.all::<records::Application>(&Row::new(Table::Application));
    for (_, stored) in stored.into_iter().filter(|(_, it)| !it.is_undeployed) {
        let name = Name::from(stored.name);
        let older =
            state.tallies.live_versions(&name).into_iter().filter(|number| *number < stored.newest);
        for number in older.chain([stored.newest]).collect::<Vec<_>>() {
            match load(state, &name, number) {
                Ok(version) => versions.entry(name.clone()).or_default().push(Arc::new(version)),
                Err(reason) => state.notice(Notice::VersionUnreadable {
                    application: name.clone(),
                    version: number,
                    reason,
                }),
            }
        }
    }
    install(state, versions);
}

/// Any version of a deployed application, in the catalog or not.
pub(crate) fn recall(state: &mut State, application: &Name, number: u32) -> Option<Arc<Version>> {
    state.catalog.newest(application).ok()?;
    if let Some(version) = state.catalog.version(application, number) {
        return Some(version.clone());
    }
    let key = (application.clone(), number);
    let version =
        state.retired.take(&key).or_else(|| load(state, application, number).ok().map(Arc::new))?;
    state.retired.insert(key, version.clone(), 1);
    Some(version)
}

/// Forgets the old versions whose last instance has ended, and with them their subscriptions.
pub(crate) fn retire_drained(state: &mut State) {
    let mut applications = state.catalog.versions.values();
    if applications.any(|versions| versions.iter().any(|it| is_drained(state, versions, it))) {
        install(state, state.catalog.versions.clone());
    }
}

fn is_drained(state: &State, versions: &[Arc<Version>], version: &Version) -> bool {
    versions.last().is_some_and(|newest| newest.number != version.number)
        && !state.tallies.live_versions(&version.application.name).contains(&version.number)
}

fn install(state: &mut State, mut versions: BTreeMap<Name, Vec<Arc<Version>>>) {
    for all in versions.values_mut() {
        *all = all.iter().filter(|it| !is_drained(state, all, it)).cloned().collect();
    }
    let subscriptions = Subscriptions::new(versions.values(), &state.limits.language);
    let stopped =
        state.rows.all::<()>(&Row::new(Table::StoppedPort)).into_iter().filter_map(|(key, ())| {
            let mut names = str::from_utf8(&key[1..]).ok()?.split('\0');
            Some(PortId::new(names.next()?, names.next()?))
        });
    state.catalog = Arc::new(Catalog { versions, stopped: stopped.collect(), subscriptions });
    state.dispatcher.check_all(&state.catalog);
    state.emit(Effect::Catalog(state.catalog.clone()));
}
