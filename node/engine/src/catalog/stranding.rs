//! Finds the work that a deployment or an undeployment would strand.

use std::collections::BTreeMap;

use bytes::Bytes;
use fermata_language::Application;
use prost::Message as _;

use crate::state::{State, Use};
use crate::{Engine, Rejection, exchange, records};

/// More than anyone mends at once.
const OBJECTIONS_SHOWN_MAX: usize = 10;

/// How much work depends on each part of an application.
type Uses = BTreeMap<Use, u64>;

/// An application's work in one partition.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkInHand {
    /// For [`Engine::check_change`] in the first partition.
    pub uses: Bytes,
    /// `None` while a signal is on its way from here. Otherwise it changes with each that is sent.
    pub signals: Option<u64>,
}

impl Engine {
    pub fn work_in_hand(&self, application: &str) -> WorkInHand {
        let uses = self.state.tallies.uses(application).map(|(of, count)| of.write(count));
        let tally = records::Tally { uses: uses.collect(), ..records::Tally::default() };
        let signals = self.fence().is_empty().then(|| exchange::mark(&self.state));
        WorkInHand { uses: tally.encode_to_vec().into(), signals }
    }

    /// Whether any work at all could be stranded by `next`, or with `None` by an undeployment.
    pub fn could_strand(&self, application: &str, next: Option<&Application>) -> bool {
        let mut versions = self.state.catalog.versions(application).iter();
        versions.any(|it| next.is_none_or(|next| it.application.is_broken_by(next)))
    }

    /// Refuses such a change if it would strand the work of these partitions.
    pub fn check_change(
        &self,
        application: &str,
        next: Option<&Application>,
        partitions: &[WorkInHand],
    ) -> Result<(), Rejection> {
        let mut uses = Uses::new();
        for work in partitions {
            let tally = records::Tally::decode(work.uses.clone())
                .map_err(|error| Rejection::Internal(error.to_string()))?;
            for (of, count) in tally.uses.into_iter().map(Use::read) {
                *uses.entry(of).or_default() += count;
            }
        }
        check(&self.state, application, next, uses)
    }
}

/// The same, for this partition's own work.
pub(super) fn check_here(
    state: &State,
    application: &str,
    next: Option<&Application>,
) -> Result<(), Rejection> {
    let uses = state.tallies.uses(application).map(|(of, count)| (of.clone(), count));
    check(state, application, next, uses.collect())
}

fn check(
    state: &State,
    name: &str,
    next: Option<&Application>,
    mut uses: Uses,
) -> Result<(), Rejection> {
    uses.retain(|of, _| !matches!(of, Use::Stuck { .. }));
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
            Use::Stuck { .. } => None,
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
        Use::Queued { port } | Use::Stuck { port } => {
            format!("{count} message{s} queued at the port {port}")
        }
    }
}
