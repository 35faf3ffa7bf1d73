//! Deploys and undeploys, unless that would strand work.

use std::sync::Arc;

use fermata_language::{Application, Source};

use super::{Version, install, version_row};
use crate::state::{Row, State, Table, Use};
use crate::{PortId, Rejection, records, time};

/// More than anyone mends at once.
const OBJECTIONS_SHOWN_MAX: usize = 10;

fn application_row(name: &str) -> Row {
    Row::new(Table::Application).name(name)
}

/// Makes `application` the newest version. Returns false if it already was.
pub(crate) fn deploy(
    state: &mut State,
    source: Source,
    application: Application,
) -> Result<bool, Rejection> {
    let name = application.name.clone();
    let before: records::Application = state.rows.get(&application_row(&name)).unwrap_or_default();
    if let Some(stored) = state.rows.get::<records::Version>(&version_row(&name, before.newest))
        && (&stored.files, &stored.settings) == (&source.files, &source.settings)
        && !before.is_undeployed
    {
        return Ok(false);
    }
    refuse(format!("this version of {name} would strand work"), objections(state, &application))?;

    let number = before.newest + 1;
    let Source { files, settings } = source;
    let stored = records::Version { files, settings, deployed_at: state.now };
    state.rows.create(version_row(&name, number), &stored);
    let stored =
        records::Application { name: name.to_string(), newest: number, is_undeployed: false };
    state.rows.put(application_row(&name), &stored);

    let version = Version { number, deployed_at: time::timestamp(state.now), application };
    let mut versions = state.catalog.versions.clone();
    versions.entry(name).or_default().push(Arc::new(version));
    install(state, versions);
    Ok(true)
}

/// Its finished instances and suspended messages stay, and so do its versions, which describe them.
pub(crate) fn undeploy(state: &mut State, name: &str) -> Result<(), Rejection> {
    let newest = state.catalog.newest(name)?.number;
    let uses = state.tallies.uses(name).filter(|(it, _)| !matches!(it, Use::Stuck { .. }));
    refuse(
        format!("{name} still has work"),
        uses.map(|(it, count)| describe(it, count)).collect(),
    )?;
    let stored = records::Application { name: name.into(), newest, is_undeployed: true };
    state.rows.put(application_row(name), &stored);
    for port in state.catalog.stopped.iter().filter(|port| &*port.application == name) {
        state.rows.delete(Row::new(Table::StoppedPort).port(port));
    }
    let mut versions = state.catalog.versions.clone();
    versions.remove(name);
    install(state, versions);
    Ok(())
}

pub(crate) fn set_port_stopped(
    state: &mut State,
    port: &PortId,
    is_stopped: bool,
) -> Result<(), Rejection> {
    let application = &state.catalog.newest(&port.application)?.application;
    let names = || application.receive_ports.keys().chain(application.send_ports.keys());
    if !names().any(|name| *name == port.port) {
        return Err(Rejection::unknown("port", &port.port, names().map(|it| &**it)));
    }
    if state.catalog.is_stopped(port) != is_stopped {
        state.rows.mark(Row::new(Table::StoppedPort).port(port), is_stopped);
        install(state, state.catalog.versions.clone());
    }
    Ok(())
}

fn objections(state: &State, next: &Application) -> Vec<String> {
    let versions = state.catalog.versions(&next.name);
    let newest_first = || versions.iter().rev().map(|version| &version.application);
    let objections_of = |(of, count): (&Use, u64)| {
        let changes = match of {
            Use::Instances { version, orchestration } => {
                (state.catalog.version(&next.name, *version))
                    .map(|it| Vec::from_iter(it.application.breaks_instances(orchestration, next)))
            }
            Use::Held { orchestration, correlation } => newest_first()
                .find(|it| it.orchestrations.contains_key(orchestration.as_str()))
                .and_then(|it| {
                    Some(vec![it.breaks_mailboxes(orchestration, correlation, next)?])
                }),
            Use::Queued { port } => {
                newest_first().next().and_then(|it| Some(vec![it.breaks_queue(port, next)?]))
            }
            Use::Stuck { .. } => None,
        };
        let work = describe(of, count);
        changes.into_iter().flatten().map(move |change| format!("it {change}, needed by {work}"))
    };
    state.tallies.uses(&next.name).flat_map(objections_of).collect()
}

fn describe(of: &Use, count: u64) -> String {
    let s = if count == 1 { "" } else { "s" };
    match of {
        Use::Instances { version, orchestration } => {
            format!("{count} live instance{s} of {orchestration} on version {version}")
        }
        Use::Held { orchestration, correlation } => {
            format!(
                "{count} message{s} held for {orchestration} under the correlation {correlation}"
            )
        }
        Use::Queued { port } | Use::Stuck { port } => {
            format!("{count} message{s} queued at the port {port}")
        }
    }
}

fn refuse(summary: String, mut objections: Vec<String>) -> Result<(), Rejection> {
    if objections.is_empty() {
        return Ok(());
    }
    objections.truncate(OBJECTIONS_SHOWN_MAX);
    let objections = objections.join("; ");
    Err(Rejection::Conflict(format!(
        "{summary}: {objections}. Let that work finish, or terminate it"
    )))
}
