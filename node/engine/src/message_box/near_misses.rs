//! Explains why nothing subscribes to a message: which clause of each near subscription failed.

use std::cmp::Reverse;

use fermata_language::{Bindings, Expression, Limits, Message, TypePattern};

use super::keys::Address;
use crate::Catalog;
use crate::model::subscriptions::{Subscriber, Subscription, came_by};

const CODE: &str = "NoSubscriber: ";
/// These limits keep the report readable and quick, however many subscriptions there are.
const REPORTED_MAX: usize = 5;
const EXAMINED_MAX: usize = 200;
const VALUE_CHARS_MAX: usize = 80;

pub(super) fn report(catalog: &Catalog, message: &Message, limits: &Limits) -> String {
    let all = catalog.subscriptions.all();
    let wants_type =
        |it: &&Subscription| it.selector().takes_type(message.application(), message.type_name());
    let is_same_application =
        |it: &&Subscription| it.version.application.name == *message.application();
    let near = all.iter().filter(wants_type);
    let near = near.chain(all.iter().filter(|it| is_same_application(it) && !wants_type(it)));
    let mut misses: Vec<_> = near
        .take(EXAMINED_MAX)
        .filter_map(|it| Some((it, first_failure(it, message, limits)?)))
        .collect();
    misses.sort_by_key(|(_, (passed, _))| Reverse(*passed));
    let (own, others): (Vec<_>, Vec<_>) =
        misses.into_iter().partition(|(it, _)| is_same_application(it));

    let (application, type_name) = (message.application(), message.type_name());
    let mut report = format!("{CODE}nothing subscribes to this {application}.{type_name}");
    for misses in [own, others] {
        for (subscription, (_, why)) in misses.iter().take(REPORTED_MAX) {
            report += &format!("; {subscription} {why}");
        }
        if misses.len() > REPORTED_MAX {
            report += "; and others";
        }
    }
    report
}

/// Cuts a reason at its first near miss in an application that the reader may not see. A report
/// lists the message's own application first, so that part is kept.
pub fn without_unseen(reason: &str, sees: impl Fn(&str) -> bool) -> &str {
    let Some(report) = reason.find(CODE) else { return reason };
    let is_unseen = |at: &usize| {
        let miss = &reason[at + 2..];
        let name = miss.strip_prefix("port ").unwrap_or(miss).split(' ').next();
        name.and_then(|it| it.split_once('/')).is_some_and(|(application, _)| !sees(application))
    };
    let mut starts = reason.match_indices("; ").map(|(at, _)| at).filter(|at| *at > report);
    &reason[..starts.find(is_unseen).unwrap_or(reason.len())]
}

/// How many of a subscription's tests a message passes, and what is wrong with the next.
fn first_failure(
    subscription: &Subscription,
    message: &Message,
    limits: &Limits,
) -> Option<(usize, String)> {
    let (selector, version) = (subscription.selector(), &subscription.version);
    if message.is_failed() && !selector.takes_failures {
        return Some((0, "names neither FailedMessage nor ErrorType".into()));
    }
    if &**message.type_name() == fermata_language::ALERT && !selector.takes_alerts {
        return Some((0, "does not name FermataAlert".into()));
    }
    if !selector.takes_type(message.application(), message.type_name()) {
        let types: Vec<_> = selector.types.iter().map(TypePattern::to_string).collect();
        return Some((0, format!("takes {}", types.join(" or "))));
    }
    if let Some(port) = selector.port.as_ref().filter(|port| !came_by(port, message)) {
        let actual = message.properties().get("Port");
        let actual = actual.map_or("absent".into(), |it| it.preview(VALUE_CHARS_MAX));
        return Some((1, format!("wants port {port}, but Port is {actual}")));
    }
    let clauses: Vec<_> = selector.filter.iter().flat_map(Expression::conjuncts).collect();
    let bindings = version.application.message_variables(message);
    for (index, clause) in clauses.iter().enumerate() {
        let why = match clause.test(&Bindings(&bindings), limits) {
            Ok(true) => continue,
            Ok(false) => compared_values(clause, &Bindings(&bindings), limits),
            Err(error) => error.to_string(),
        };
        return Some((2 + index, format!("wants {}, but {why}", clause.source())));
    }
    let Subscriber::Receive(orchestration, _, receive) = subscription.subscriber() else {
        return None;
    };
    let address =
        |name| Address::of(&version.application, orchestration, name, message.properties());
    let missing = receive.follow.iter().find_map(|name| address(name).err())?;
    Some((2 + clauses.len(), format!("cannot take it: {}", missing.message)))
}

fn compared_values(clause: &Expression, scope: &Bindings<'_>, limits: &Limits) -> String {
    let sides = clause.comparison().into_iter().flat_map(|(left, _, right)| [left, right]);
    let values: Vec<_> = sides
        .filter(|side| !side.reads().is_empty())
        .filter_map(|side| {
            let value = side.evaluate(scope, limits).ok()?;
            let value = value.single().unwrap_or(value);
            Some(format!("{} is {}", side.source(), value.preview(VALUE_CHARS_MAX)))
        })
        .collect();
    if values.is_empty() { "that is false".into() } else { values.join(" and ") }
}
