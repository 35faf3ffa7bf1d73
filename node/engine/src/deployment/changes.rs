//! Deploys and undeploys, unless that would strand work. The first partition decides for all.

use fermata_language::{Application, Source};

use super::{rollout, stranding};
use crate::model::records::{self, signal::Kind, signal::PortSwitch, signal::Rollout};
use crate::state::State;
use crate::state::versions::{self, record};
use crate::{PortId, Rejection, exchange};

/// Starts to make `application` the newest version. Returns false if it already was.
pub(crate) fn deploy(
    state: &mut State,
    source: Source,
    application: Application,
) -> Result<bool, Rejection> {
    let before = record(state, &application.name);
    let latest = before.upcoming.or(before.is_deployed.then_some(before.newest));
    let stored = latest.and_then(|it| versions::source(state, &before.name, it));
    if stored.as_ref() == Some(&source) {
        return Ok(false);
    }
    expect_settled(&before)?;
    stranding::check_here(state, &application.name, Some(&application))?;

    let Source { files, settings, environment } = source;
    let source = Some(records::Version { files, settings, environment, deployed_at: state.now });
    let next = Rollout { application: before.name, version: before.newest + 1, source };
    exchange::broadcast(state, &Kind::Prepare(next.clone()));
    rollout::prepare(state, next, Some(application));
    rollout::activate_prepared(state);
    Ok(true)
}

/// Removes an application. Its finished instances and suspended messages stay, and so do the
/// versions that describe them.
pub(crate) fn undeploy(state: &mut State, name: &str) -> Result<(), Rejection> {
    state.catalog.newest(name)?;
    expect_settled(&record(state, name))?;
    stranding::check_here(state, name, None)?;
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
    let switch = PortSwitch::new(port, is_stopped);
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
