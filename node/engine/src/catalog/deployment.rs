//! Deploys and undeploys, unless that would strand work. The first partition decides for all.

use fermata_language::{Application, Source};

use super::{record, rollout, version_row};
use crate::records::signal::{Kind, PortSwitch, Rollout};
use crate::state::{State, Use};
use crate::{PortId, Rejection, exchange, records};

/// More than anyone mends at once.
const OBJECTIONS_SHOWN_MAX: usize = 10;

/// Starts to make `application` the newest version. Returns false if it already was.
pub(crate) fn deploy(
    state: &mut State,
    source: Source,
    application: Application,
) -> Result<bool, Rejection> {
    let before = record(state, &application.name);
    let latest = before.upcoming.or(before.is_deployed.then_some(before.newest));
    let stored = latest.and_then(|it| state.rows.get(&version_row(&before.name, it)));
    if stored.is_some_and(|it: records::Version| {
        (&it.files, &it.settings) == (&source.files, &source.settings)
    }) {
        return Ok(false);
    }
    expect_settled(&before)?;
    check_deployment(state, &application)?;

    let Source { files, settings } = source;
    let source = Some(records::Version { files, settings, deployed_at: state.now });
    let next = Rollout { application: before.name, version: before.newest + 1, source };
    exchange::broadcast(state, &Kind::Prepare(next.clone()));
    rollout::prepare(state, next, Some(application));
    rollout::activate_prepared(state);
    Ok(true)
}

/// Its finished instances and suspended messages stay, and so do its versions, which describe them.
pub(crate) fn undeploy(state: &mut State, name: &str) -> Result<(), Rejection> {
    state.catalog.newest(name)?;
    expect_settled(&record(state, name))?;
    check_undeployment(state, name)?;
    let undeploy = Rollout { application: name.into(), ..Rollout::default() };
    exchange::broadcast(state, &Kind::Undeploy(undeploy));
    rollout::undeploy(state, name);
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
    let (application, port) = (port.application.to_string(), port.port.to_string());
    let switch = PortSwitch { application, port, is_stopped };
    rollout::switch_port(state, &switch);
    exchange::broadcast(state, &Kind::Switch(switch));
    Ok(())
}

fn expect_settled(application: &records::Application) -> Result<(), Rejection> {
    application.upcoming.map_or(Ok(()), |version| {
        Err(Rejection::Conflict(format!(
            "version {version} of {} has yet to reach every partition; try again",
            application.name
        )))
    })
}

pub(crate) fn check_deployment(state: &State, next: &Application) -> Result<(), Rejection> {
    refuse(format!("this version of {} would strand work", next.name), objections(state, next))
}

pub(crate) fn check_undeployment(state: &State, name: &str) -> Result<(), Rejection> {
    let uses = state.tallies.uses(name).filter(|(it, _)| !matches!(it, Use::Stuck { .. }));
    refuse(format!("{name} still has work"), uses.map(|(it, count)| describe(it, count)).collect())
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
