//! Finds the work that a deployment or an undeployment would strand.

use std::collections::BTreeMap;

use bytes::Bytes;
use fermata_language::Application;

use crate::Rejection;
use crate::state::{State, Use};

/// The most objections that one refusal lists.
const OBJECTIONS_SHOWN_MAX: usize = 10;

/// How much work depends on each part of an application.
pub(crate) type Uses = BTreeMap<Use, u64>;

/// An application's work in one partition.
#[derive(Clone, Debug, PartialEq)]
pub struct PendingWork {
    /// Encoded counts, for [`Engine::check_change`](crate::Engine::check_change) in the first
    /// partition.
    pub uses: Bytes,
    /// `None` while a signal from this partition is unconfirmed. Otherwise a number that changes
    /// with each signal sent.
    pub signals: Option<u64>,
}

/// Refuses a change that would strand this partition's own work.
pub(super) fn check_here(
    state: &State,
    application: &str,
    next: Option<&Application>,
) -> Result<(), Rejection> {
    let uses = state.counters.uses(application).map(|(of, count)| (of.clone(), count));
    check(state, application, next, uses.collect())
}

pub(crate) fn check(
    state: &State,
    name: &str,
    next: Option<&Application>,
    mut uses: Uses,
) -> Result<(), Rejection> {
    uses.retain(|of, _| !matches!(of, Use::Suspended { .. }));
    let (summary, objections) = match next {
        Some(next) => {
            (format!("this version of {name} would strand work"), objections(state, next, &uses))
        }
        None => {
            let work = uses.iter().map(|(of, count)| describe(of, *count));
            (format!("{name} still has work"), work.collect())
        }
    };
    if objections.is_empty() {
        return Ok(());
    }
    let objections = objections[..objections.len().min(OBJECTIONS_SHOWN_MAX)].join("; ");
    Err(Rejection::Conflict(format!(
        "{summary}: {objections}. Let that work finish, or terminate it"
    )))
}

fn objections(state: &State, next: &Application, uses: &Uses) -> Vec<String> {
    let versions = state.catalog.versions(&next.name);
    let newest_first = || versions.iter().rev().map(|version| &version.application);
    let objections_of = |(of, count): (&Use, &u64)| {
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
            Use::Suspended { .. } => None,
        };
        let work = describe(of, *count);
        changes.into_iter().flatten().map(move |change| format!("it {change}, needed by {work}"))
    };
    uses.iter().flat_map(objections_of).collect()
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
        Use::Queued { port } | Use::Suspended { port } => {
            format!("{count} message{s} queued at the port {port}")
        }
    }
}
