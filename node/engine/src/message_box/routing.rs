//! Gives each matching subscription its copy of a message.

use std::collections::BTreeSet;

use fermata_language::Name;

use super::keys::Address;
use super::subscriptions::Subscriber;
use super::{Parcel, mailbox, near_misses, outbound, suspension};
use crate::PortId;
use crate::instance::{self, Activation};
use crate::records::suspended::Resume;
use crate::state::State;

/// An application and one of its orchestrations.
pub(crate) type OrchestrationName<'a> = (&'a str, &'a str);

/// Publishes a message to every subscription, or only to those of one orchestration.
pub(crate) fn route(state: &mut State, parcel: &Parcel, only: Option<OrchestrationName<'_>>) {
    let message = &parcel.message;
    let reason = if parcel.chain > state.limits.chain {
        format!(
            "LimitExceeded: {} messages have caused one another with no wait on a timer or port \
             (--max-chain); does an orchestration subscribe to what it sends?",
            state.limits.chain
        )
    } else if place_copies(state, parcel, only) {
        return;
    } else {
        near_misses::report(&state.catalog, message, &state.limits.language)
    };
    let owner = only.map_or(&**message.application(), |(application, _)| application);
    let resume = only.map(|(_, orchestration)| Resume::Orchestration(orchestration.into()));
    suspension::suspend(state, parcel, owner, reason, resume);
}

/// Returns whether anything subscribes.
fn place_copies(state: &mut State, parcel: &Parcel, only: Option<OrchestrationName<'_>>) -> bool {
    let (catalog, limits) = (state.catalog.clone(), state.limits.clone());
    // However many of its steps match, a message activates an orchestration once, and joins a
    // mailbox once.
    let mut activated = BTreeSet::<(&Name, &Name)>::new();
    let mut joined = BTreeSet::new();
    let mut is_placed = false;
    for subscription in catalog.subscriptions.matching(&parcel.message, &limits.language) {
        let version = &subscription.version;
        let application = &version.application;
        let (orchestration, step, receive) = match subscription.subscriber() {
            Subscriber::Receive(orchestration, step, receive) => (orchestration, step, receive),
            Subscriber::Port(_) if only.is_some() => continue,
            Subscriber::Port(port) => {
                let port = PortId::new(application.name.clone(), port.name.clone());
                outbound::enqueue(state, parcel, &port);
                is_placed = true;
                continue;
            }
        };
        if only.is_some_and(|only| only != (&*application.name, &*orchestration.name))
            || (receive.activates && !activated.insert((&application.name, &orchestration.name)))
        {
            continue;
        }
        let correlations = if receive.activates { &receive.initialize } else { &receive.follow };
        let addresses: Result<Vec<_>, _> = (correlations.iter())
            .map(|name| Address::of(application, orchestration, name, parcel.message.properties()))
            .collect();
        match addresses.as_deref() {
            Ok([]) => {
                let activation = Activation { step, parcel: parcel.clone() };
                instance::start(state, version, orchestration, activation, None);
            }
            Ok([address, ..]) if joined.insert(address.id) => mailbox::join(state, address, parcel),
            Ok(_) => {}
            // With no key there is no instance to suspend, and it is the message that needs repair.
            Err(missing) if receive.activates => {
                let resume = Resume::Orchestration(orchestration.name.to_string());
                let reason = missing.to_string();
                suspension::suspend(state, parcel, &application.name, reason, Some(resume));
            }
            Err(_) => continue,
        }
        is_placed = true;
    }
    is_placed
}
