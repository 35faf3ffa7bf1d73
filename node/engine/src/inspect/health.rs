//! Reports the ports and the versions that do not work.

use jiff::Timestamp;

use crate::model::records::PortOutcome;
use crate::model::{Id, time};
use crate::state::versions;
use crate::{CauseId, Engine, PortId};

/// A port that passes its failed messages on counts as failing for this long, unless it succeeds.
const PASSED_ON_MILLIS: i64 = 15 * 60_000;

/// Why a port, or an application, does not work.
#[derive(Clone, Debug)]
pub struct PortFailure {
    pub reason: String,
    pub since: Option<Timestamp>,
}

impl Engine {
    pub(crate) fn outcome(&self, port: &PortId) -> Option<PortOutcome> {
        versions::get(&self.state, &port.application)?.port_outcomes.remove(&*port.port)
    }

    /// Why a send port's latest attempt failed, if it did, and whether that still matters.
    pub fn send_failure(&self, port: &PortId) -> Option<(PortFailure, bool)> {
        let work = self.send_port_activity(port);
        if let Some(reason) = work.obstacle {
            return Some((PortFailure { reason, since: None }, true));
        }
        let Some(outcome) = self.outcome(port) else {
            // No attempt has ended, as when a crash has put the first one in doubt.
            let causes =
                (work.suspended > 0).then(|| self.causes(Some(&port.application)))?.ok()?;
            let place = format!("port {port}");
            let cause = causes
                .into_iter()
                .find(|it| it.place == place && it.code.starts_with("Delivery"))?;
            return Some((PortFailure { reason: cause.reason, since: Some(cause.since) }, true));
        };
        let is_recent = outcome.is_passed_on && self.state.now - outcome.at < PASSED_ON_MILLIS;
        Some((outcome.into_failure()?, work.queued + work.suspended > 0 || is_recent))
    }

    /// Why a schedule could not make its latest message, unless its application has been deployed
    /// since.
    pub fn schedule_failure(&self, port: &PortId) -> Option<PortFailure> {
        let (_, definition) = self.catalog().receive_port(port).ok()?;
        let newest = self.catalog().newest(&port.application).ok()?.number;
        let is_schedule = definition.endpoint.schedule().is_some();
        is_schedule.then(|| self.outcome(port))?.filter(|it| it.version == newest)?.into_failure()
    }

    /// The versions that are in use and no longer compile: each one's application, number and error.
    pub fn unreadable_versions(&self) -> Vec<(String, u32, String)> {
        let (state, mut unreadable) = (&self.state, Vec::new());
        for it in versions::applications(state) {
            let mut in_use = state.counters.live_versions(&it.name);
            in_use.extend(it.is_deployed.then_some(it.newest));
            for number in in_use {
                if let Err(error) = versions::find(state, &it.name, number) {
                    unreadable.push((it.name.clone(), number, error));
                }
            }
        }
        unreadable
    }
}

impl PortOutcome {
    fn into_failure(self) -> Option<PortFailure> {
        Some(PortFailure { reason: self.failure?, since: Some(time::timestamp(self.since)) })
    }
}

impl CauseId {
    /// The id for a failure that has no suspended work of its own.
    pub fn of_failure(code: &str, place: &str) -> Self {
        Self(Id::hash(["failure", code, place]))
    }
}
