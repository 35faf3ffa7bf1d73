//! The deployed applications.
//!
//! Invariant: a version never changes. The catalog holds each application's newest version, and
//! every older one that an instance still runs on.

use std::collections::BTreeMap;
use std::sync::Arc;

use fermata_language::{Application, Name, ReceivePort, SendPort, Source};
use jiff::Timestamp;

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

    pub(crate) fn send_port(&self, id: &PortId) -> Result<(&Arc<Version>, &SendPort), Rejection> {
        let version = self.newest(&id.application)?;
        let ports = &version.application.send_ports;
        let unknown = || Rejection::unknown("send port", &id.port, ports.keys().map(|it| &**it));
        Ok((version, ports.get(&id.port).ok_or_else(unknown)?))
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
    for (_, stored) in state.rows.all::<records::Application>(&Row::new(Table::Application)) {
        let name = Name::from(stored.name);
        let older = state.tallies.live_versions(&name).filter(|number| *number < stored.newest);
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

/// Makes `application` the newest version. Returns false if it already was.
pub(crate) fn deploy(state: &mut State, source: Source, application: Application) -> bool {
    let name = application.name.clone();
    let row = Row::new(Table::Application).name(&name);
    let newest = state.rows.get(&row).map_or(0, |it: records::Application| it.newest);
    if let Some(stored) = state.rows.get::<records::Version>(&version_row(&name, newest))
        && (&stored.files, &stored.settings) == (&source.files, &source.settings)
    {
        return false;
    }
    let number = newest + 1;
    let Source { files, settings } = source;
    let stored = records::Version { files, settings, deployed_at: state.now };
    state.rows.create(version_row(&name, number), &stored);
    state.rows.put(row, &records::Application { name: name.to_string(), newest: number });

    let version = Version { number, deployed_at: time::timestamp(state.now), application };
    let mut versions = state.catalog.versions.clone();
    versions.entry(name).or_default().push(Arc::new(version));
    install(state, versions);
    true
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
        && !state.tallies.live_versions(&version.application.name).any(|it| it == version.number)
}

fn install(state: &mut State, mut versions: BTreeMap<Name, Vec<Arc<Version>>>) {
    for all in versions.values_mut() {
        *all = all.iter().filter(|it| !is_drained(state, all, it)).cloned().collect();
    }
    let subscriptions = Subscriptions::new(versions.values(), &state.limits.language);
    state.catalog = Arc::new(Catalog { versions, subscriptions });
    state.dispatcher.check_all(&state.catalog);
    state.emit(Effect::Catalog(state.catalog.clone()));
}
