//! The compiled versions of the deployed applications.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fermata_language::{Application, Name, ReceivePort, SendPort};

use super::subscriptions::Subscriptions;
use super::version::Version;
use crate::{PortId, Rejection};

#[derive(Default)]
pub struct Catalog {
    /// Each application's versions: oldest first, and never empty.
    pub(crate) versions: BTreeMap<Name, Vec<Arc<Version>>>,
    /// The versions that are prepared but not yet active here. They may be active in other
    /// partitions.
    pub(crate) upcoming: BTreeMap<Name, Arc<Version>>,
    pub(crate) stopped: BTreeSet<PortId>,
    /// The partition is paused for a deployment. See `deployment/hold.rs`.
    pub(crate) is_held: bool,
    /// Some application has `track`.
    pub(crate) has_track: bool,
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

    pub(crate) fn send_ports(&self) -> impl Iterator<Item = PortId> {
        self.applications().map(|it| &it.application).flat_map(|application| {
            let names = application.send_ports.keys();
            names.map(|name| PortId::new(application.name.clone(), name.clone()))
        })
    }

    /// Whether anything subscribes to alerts.
    pub fn wants_alerts(&self) -> bool {
        self.subscriptions.all().iter().any(|it| it.selector().takes_alerts)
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

    /// The application's version that is prepared but not yet active.
    pub fn upcoming(&self, application: &str) -> Option<&Arc<Version>> {
        self.upcoming.get(application)
    }

    pub(crate) fn version(&self, application: &str, number: u32) -> Option<&Arc<Version>> {
        self.versions(application).iter().find(|version| version.number == number)
    }
}
