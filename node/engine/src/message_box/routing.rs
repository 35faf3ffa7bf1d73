//! Gives each matching subscription its copy of a message.

use std::collections::BTreeSet;

use fermata_language::{Message, Name};

use super::activation::activate;
use super::keys::Address;
use super::{filter_faults, mailbox, near_misses, outbound, suspension};
use crate::model::records::suspended::Resume;
use crate::model::subscriptions::{Matches, Subscriber, Subscription};
use crate::model::{Id, RoutedMessage};
use crate::state::State;
use crate::{PortId, callers};

/// Which subscriptions are considered.
#[derive(Clone, Copy)]
pub(crate) enum Audience<'a> {
    All,
    /// Only orchestrations, since the send ports already have their copies.
    Orchestrations,
    Only {
        application: &'a str,
        orchestration: &'a str,
    },
}

/// Publishes a message, and suspends it if nothing takes it.
pub(crate) fn route(state: &mut State, routed: &RoutedMessage, audience: Audience<'_>) {
    let Err(reason) = place(state, routed, audience) else { return };
    match audience {
        Audience::Only { application, orchestration } => {
            let resume = Some(Resume::Orchestration(orchestration.into()));
            suspension::suspend(state, routed, application, reason, resume);
        }
        _ => suspension::suspend(state, routed, routed.message.application(), reason, None),
    }
}

/// Publishes a message, or says why nothing takes it.
pub(crate) fn place(
    state: &mut State,
    routed: &RoutedMessage,
    audience: Audience<'_>,
) -> Result<(), String> {
    routed.chain.check_length(state)?;
    if place_copies(state, routed, audience) || matches!(audience, Audience::Orchestrations) {
        return Ok(());
    }
    Err(near_misses::report(&state.catalog, &routed.message, &state.limits.language))
}

/// The send ports that subscribe to an instance's message. It is an error if a port's filter fails,
/// or nothing at all subscribes. The error reveals nothing of other applications' filters.
pub(crate) fn ports_for(
    state: &State,
    message: &Message,
    sender: &str,
) -> Result<Vec<PortId>, String> {
    let Matches { matching, failed } =
        state.catalog.subscriptions.matching(message, &state.limits.language);
    if let Some((port, error)) = failed.iter().find(|(it, _)| it.port().is_some()) {
        return Err(match &*port.version.application.name == sender {
            true => filter_faults::reason(port, error),
            false => "ExpressionError: the filter of another application's port failed".into(),
        });
    }
    if matching.is_empty() && failed.is_empty() {
        let report = near_misses::report(&state.catalog, message, &state.limits.language);
        return Err(near_misses::without_unseen(&report, |it| it == sender).into());
    }
    Ok(matching.into_iter().filter_map(Subscription::port).collect())
}

/// Whether something that can answer a caller subscribes to a message.
pub(crate) fn finds_replier(state: &State, message: &Message) -> bool {
    let Matches { matching, failed } =
        state.catalog.subscriptions.matching(message, &state.limits.language);
    matching.iter().chain(failed.iter().map(|it| &it.0)).any(|it| it.can_reply())
}

/// Returns whether any subscription has got a copy, even a suspended one.
fn place_copies(state: &mut State, routed: &RoutedMessage, audience: Audience<'_>) -> bool {
    let (catalog, limits) = (state.catalog.clone(), state.limits.clone());
    let Matches { mut matching, mut failed } =
        catalog.subscriptions.matching(&routed.message, &limits.language);
    matching.retain(|it| audience.includes(it));
    failed.retain(|(it, _)| audience.includes(it));
    // If some subscriber can reply, the caller is told only what becomes of that subscriber's copy.
    let has_replier = routed.owes_reply && matching.iter().any(|it| it.can_reply());
    let copy = |owes_reply| RoutedMessage { owes_reply, ..routed.clone() };
    let mut placer = Placer::default();
    let (mut is_placed, mut is_owed) = (false, false);
    for subscription in matching {
        let owes_reply = if has_replier {
            subscription.can_reply()
        } else {
            routed.owes_reply && subscription.port().is_none()
        };
        if placer.place(state, subscription, &copy(owes_reply)) {
            (is_placed, is_owed) = (true, is_owed || owes_reply);
        }
    }
    if !failed.is_empty() {
        let failed = Vec::from_iter(failed.into_iter().map(|(subscription, error)| {
            let owes_reply = routed.owes_reply && !has_replier && subscription.can_reply();
            (subscription, error, copy(owes_reply))
        }));
        // With a narrower audience, the other subscribers have already been offered the message.
        filter_faults::suspend_all(state, &failed, is_placed || !matches!(audience, Audience::All));
        (is_placed, is_owed) = (true, is_owed || failed.iter().any(|(.., it)| it.owes_reply));
    }
    if is_placed && !is_owed {
        let why = "nothing that subscribes to it replies";
        callers::fail_caller(state, routed, "was published", why);
    }
    is_placed
}

impl Audience<'_> {
    fn includes(self, subscription: &Subscription) -> bool {
        match (self, subscription.subscriber()) {
            (Self::All, _) | (Self::Orchestrations, Subscriber::Receive(..)) => true,
            (Self::Only { application, orchestration }, Subscriber::Receive(it, ..)) => {
                (&*subscription.version.application.name, &*it.name) == (application, orchestration)
            }
            (_, Subscriber::Port(_)) => false,
        }
    }
}

/// However many of its steps match, a message activates an orchestration once, and joins a mailbox
/// once.
#[derive(Default)]
struct Placer<'a> {
    activated: BTreeSet<(&'a Name, &'a Name)>,
    joined: BTreeSet<Id>,
}

impl<'a> Placer<'a> {
    /// Returns whether the subscription has got a copy.
    fn place(
        &mut self,
        state: &mut State,
        subscription: &'a Subscription,
        routed: &RoutedMessage,
    ) -> bool {
        let Subscriber::Receive(orchestration, step, receive) = subscription.subscriber() else {
            subscription.port().inspect(|port| outbound::enqueue(state, routed, port));
            return true;
        };
        let (version, application) = (&subscription.version, &subscription.version.application);
        let activates = receive.activates && subscription.is_newest;
        if activates && !self.activated.insert((&application.name, &orchestration.name)) {
            return false;
        }
        let correlations = if receive.activates { &receive.initialize } else { &receive.follow };
        let addresses: Result<Vec<_>, _> = (correlations.iter())
            .map(|name| Address::of(application, orchestration, name, routed.message.properties()))
            .collect();
        match addresses.as_deref() {
            Ok([]) => activate(state, version, step, routed, None),
            Ok([address, ..]) if self.joined.insert(address.id) => {
                mailbox::join(state, address, routed)
            }
            Ok(_) => {}
            // Without a key no instance can start, so the message is suspended for repair.
            Err(missing) if activates => {
                let resume = Some(Resume::Orchestration(orchestration.name.to_string()));
                suspension::suspend(state, routed, &application.name, missing.to_string(), resume);
            }
            Err(_) => return false,
        }
        true
    }
}
