//! Records how the latest attempt of a send port, or the latest run of a schedule, went.
//!
//! The outcome is stored with the application, so that a new leader knows it too. It is written
//! only when it changes.

use crate::PortId;
use crate::model::records::PortOutcome;
use crate::state::{State, versions};

/// The time of a failure that repeats is updated at most this often.
const REFRESH_MILLIS: i64 = 60_000;

/// Records an outcome. With `is_passed_on`, the message may leave the port undelivered: to an
/// instance as a fault, as a failed message, or by the backup.
pub(crate) fn note(
    state: &mut State,
    port: &PortId,
    failure: Option<&str>,
    is_passed_on: bool,
    is_of_alert: Option<bool>,
) {
    let Some(mut stored) = versions::get(state, &port.application) else { return };
    let before = stored.port_outcomes.get(&*port.port);
    let outcome = PortOutcome {
        failure: failure.map(Into::into),
        since: before.filter(|it| it.failure.is_some()).map_or(state.now, |it| it.since),
        at: state.now,
        is_passed_on,
        version: stored.newest,
        is_of_alert,
    };
    let is_known = before.is_some_and(|it| match failure {
        None => it.failure.is_none(),
        Some(_) => {
            state.now - it.at < REFRESH_MILLIS
                && *it == PortOutcome { at: it.at, ..outcome.clone() }
        }
    });
    if !is_known {
        stored.port_outcomes.insert(port.port.to_string(), outcome);
        versions::put(state, &stored);
    }
}
