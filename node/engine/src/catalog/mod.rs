//! The deployed applications.
//!
//! Invariant: a version never changes. The catalog holds each application's newest version, and
//! every other one that an instance in any partition may run on.

pub(crate) mod deployment;
pub(crate) mod hold;
mod overrides;
pub(crate) mod rollout;
mod stranding;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fermata_language::{Application, Name, ReceivePort, SendPort, Source};
use jiff::Timestamp;

pub use self::overrides::{Inheritance, UnusedOverrides};
pub use self::stranding::WorkInHand;
use crate::message_box::{Subscriptions, schedules};
use crate::state::{Row, State, Table};
use crate::{Effect, Notice, PortId, Rejection, lineage, records, time};

#[derive(Debug)]
pub struct Version {
    /// Counts from 1.
    pub number: u32,
    pub deployed_at: Timestamp,
    /// Its instances may put `ReceivedAt` in what they send.
    pub(crate) reads_arrival_time: bool,
    pub application: Application,
    /// The settings that do not have their defaults.
    pub overridden: Vec<String>,
}

#[derive(Default)]
pub struct Catalog {
    /// Oldest first, and never empty.
    versions: BTreeMap<Name, Vec<Arc<Version>>>,
    /// Those that are not yet activated here, though they may be in other partitions.
    upcoming: BTreeMap<Name, Arc<Version>>,
    stopped: BTreeSet<PortId>,
    /// See [`hold`].
    is_held: bool,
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

    /// A version that is on its way to every partition.
    pub fn upcoming(&self, application: &str) -> Option<&Arc<Version>> {
        self.upcoming.get(application)
    }

    pub(crate) fn version(&self, application: &str, number: u32) -> Option<&Arc<Version>> {
        self.versions(application).iter().find(|version| version.number == number)
    }
}

fn application_row(name: &str) -> Row {
    Row::new(Table::Application).name(name)
}

fn record(state: &State, name: &str) -> records::Application {
    let blank = || records::Application { name: name.into(), ..Default::default() };
    state.rows.get(&application_row(name)).unwrap_or_else(blank)
}

fn version_row(application: &str, number: u32) -> Row {
    Row::new(Table::Version).name(application).number(number.into())
}

/// Compiles a stored version.
fn load(state: &State, application: &str, number: u32) -> Result<Version, String> {
    let stored: records::Version =
        state.rows.get(&version_row(application, number)).ok_or("it is not stored")?;
    // It passed the limits of its day, and must not fail because they have been lowered since.
    let limits = fermata_language::Limits {
        application_bytes: usize::MAX,
        nesting: fermata_language::Limits::NESTING_MAX,
        ..state.limits.language.clone()
    };
    let source = Source { files: stored.files, settings: stored.settings };
    let application =
        Application::compile_deployed(&source, &limits).map_err(|errors| errors.to_string())?;
    Ok(Version {
        number,
        reads_arrival_time: lineage::names_arrival_time(&source.files),
        deployed_at: time::timestamp(stored.deployed_at),
        application,
        overridden: source.settings.into_keys().collect(),
    })
}

/// Any version that was ever deployed, in the catalog or not.
pub(crate) fn find(state: &State, application: &str, number: u32) -> Result<Arc<Version>, String> {
    if let Some(version) = state.catalog.version(application, number) {
        return Ok(version.clone());
    }
    let (mut retired, key) = (state.retired.borrow_mut(), (application.into(), number));
    let version = match retired.take(&key) {
        Some(version) => version,
        None => Arc::new(load(state, application, number)?),
    };
    retired.insert(key, version.clone(), 1);
    Ok(version)
}

/// The same, of an application that is still deployed.
pub(crate) fn recall(state: &State, application: &str, number: u32) -> Option<Arc<Version>> {
    state.catalog.newest(application).ok()?;
    find(state, application, number).ok()
}

/// Makes the catalog agree with the rows. `compiled` is a version that it does not have yet.
pub(crate) fn install(state: &mut State, compiled: Option<Arc<Version>>) {
    let (before, mut catalog) = (state.catalog.clone(), Catalog::default());
    for (_, stored) in state.rows.all::<records::Application>(&Row::new(Table::Application)) {
        catalog.is_held |= stored.is_held();
        let name = Name::from(stored.name);
        let mut get = |number| {
            let mut known = before.versions(&name).iter().chain(before.upcoming(&name));
            let is_it = |it: &&Arc<Version>| (&it.application.name, it.number) == (&name, number);
            let known = compiled.as_ref().filter(is_it).or_else(|| known.find(is_it)).cloned();
            known.or_else(|| load_or_tell(state, &name, number))
        };
        catalog.upcoming.extend(stored.upcoming.and_then(&mut get).map(|it| (name.clone(), it)));
        if let Some(newest) = stored.is_deployed.then(|| get(stored.newest)).flatten() {
            let older = stored.draining.into_keys().filter(|number| *number < stored.newest);
            catalog.versions.insert(name.clone(), older.filter_map(get).chain([newest]).collect());
        }
    }
    let newest_first = catalog.versions.values().flat_map(|all| all.iter().rev().zip(0..));
    let versions = newest_first.map(|(version, age)| (version, age == 0));
    let versions = versions.chain(catalog.upcoming.values().map(|version| (version, false)));
    catalog.subscriptions = Subscriptions::new(versions, &state.limits.language);
    for (key, ()) in state.rows.all(&Row::new(Table::StoppedPort)) {
        catalog.stopped.extend(PortId::in_key(&key));
    }
    state.catalog = Arc::new(catalog);
    state.dispatcher.check_all(&state.catalog);
    schedules::arrange(state);
    state.emit(Effect::Catalog(state.catalog.clone()));
}

fn load_or_tell(state: &mut State, application: &Name, version: u32) -> Option<Arc<Version>> {
    let loaded = load(state, application, version).map_err(|reason| {
        state.notice(Notice::VersionUnreadable {
            application: application.clone(),
            version,
            reason,
        })
    });
    loaded.ok().map(Arc::new)
}
