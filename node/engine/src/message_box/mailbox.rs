//! Mailboxes. A mailbox belongs to its key and not to an instance, so its messages outlive an
//! instance that ends without reading them.
//!
//! Invariant: while a key has no holder, nothing in its mailbox can activate the orchestration, and
//! a hold timer is set unless the mailbox is empty.

use fermata_language::{Correlation, EvalError, Message, Name, StepId, Unclaimed, format_duration};

use super::keys::{Address, Key};
use super::{activation, failures, filter_faults, held_copies, remote_claims, suspension, trail};
use crate::model::records::MessageCopy;
use crate::model::records::signal::{Join, Kind};
use crate::model::records::suspended::Resume;
use crate::model::subscriptions::selects;
use crate::model::{Id, RoutedMessage, records, time};
use crate::state::{CursorKey, State, restore_pause};
use crate::{Catalog, Version, exchange};

/// One firing of the hold timer expires at most this many messages, and leaves the rest to the
/// next.
const UNCLAIMED_AT_ONCE_MAX: usize = 256;

pub(super) fn join(state: &mut State, address: &Address<'_>, routed: &RoutedMessage) {
    let Some(home) = state.remote_home(address.id) else {
        return put(state, Key::open(state, address.id, || address.blank()), routed);
    };
    let blank = address.blank();
    let version = state.catalog.newest(&blank.application).map_or(0, |it| it.number);
    exchange::send(state, home, Kind::Join(Join { key: address.id, blank, version }), Some(routed));
}

/// At a key's home: starts an instance from a message, or else holds the message in the mailbox.
pub(crate) fn put(state: &mut State, mut key: Key, routed: &RoutedMessage) {
    if key.holder().is_some() || !activate(state, &mut key, routed) {
        let copy = held_copies::hold(state, &mut key, routed, None, state.now);
        trail::held(state, &copy, &key);
        match key.holder() {
            Some(_) if key.has_remote_holder(state) => remote_claims::offer(state, &key, &copy),
            Some(holder) => state.ready.wake(holder),
            None if key.record.hold_ends_at.is_none() => expire(state, &mut key),
            None => {}
        }
    }
    key.save(state);
}

/// Removes a held copy from its mailbox for good.
pub(crate) fn take(state: &mut State, key: Id, copy: &MessageCopy) {
    let mut key = Key::get(state, key).expect("a key with messages exists");
    remote_claims::consume(state, &key, copy);
    held_copies::remove(state, &mut key, copy);
    key.save(state);
}

/// After a key is released: starts an instance from the oldest message that can start one.
pub(super) fn activate_from_mailbox(state: &mut State, key: &mut Key) {
    let catalog = state.catalog.clone();
    if let Ok(version) = catalog.newest(&key.record.application) {
        let reader =
            CursorKey { key: key.id, version: version.number, step: None, others: Id::default() };
        let found = held_copies::find(state, key, reader, |state, message| {
            activating_step(state, version, key, message).ok()?
        });
        if let Some((copy, routed, step)) = found {
            activation::activate(state, version, step, &routed, Some(key));
            return held_copies::remove(state, key, &copy);
        }
    }
    expire(state, key);
}

/// Starts an instance of the newest version as the key's holder, if the message can start one.
fn activate(state: &mut State, key: &mut Key, routed: &RoutedMessage) -> bool {
    let catalog = state.catalog.clone();
    let Ok(version) = catalog.newest(&key.record.application) else { return false };
    let step = activating_step(state, version, key, &routed.message).unwrap_or_default();
    step.inspect(|step| activation::activate(state, version, *step, routed, Some(key))).is_some()
}

/// The `receive` by which a message can start an instance under this key.
fn activating_step(
    state: &State,
    version: &Version,
    key: &Key,
    message: &Message,
) -> Result<Option<StepId>, EvalError> {
    let application = &version.application;
    let Some(orchestration) = application.orchestrations.get(&*key.record.orchestration) else {
        return Ok(None);
    };
    let makes_key = |name: &Name| {
        Address::of(application, orchestration, name, message.properties())
            .is_ok_and(|it| it.id == key.id)
    };
    for (step, receive) in orchestration.receives().filter(|(_, receive)| receive.activates) {
        if receive.mailbox().is_some_and(makes_key)
            && selects(&receive.selector, version, message, &state.limits.language)?
        {
            return Ok(Some(step));
        }
    }
    Ok(None)
}

/// Handles a key's hold timer.
pub(crate) fn end_hold(state: &mut State, key: Id) {
    if let Some(mut key) = Key::get(state, key).filter(|key| key.holder().is_none()) {
        key.record.hold_ends_at = None;
        expire(state, &mut key);
        key.save(state);
    }
}

/// Expires the messages that have waited for `hold` under a key with no holder, and sets a timer
/// for the rest.
fn expire(state: &mut State, key: &mut Key) {
    let catalog = state.catalog.clone();
    // A correlation that is no longer deployed will never be claimed.
    let (hold, unclaimed) = definition(&catalog, &key.record)
        .map_or((jiff::SignedDuration::ZERO, Unclaimed::Suspend), |it| (it.hold, it.unclaimed));
    let mut expired = 0;
    while let Some(copy) = held_copies::next(state, key, Id::default()) {
        key.record.floor = copy.id;
        let due = time::after(copy.since.max(key.record.released_at), hold);
        let due =
            restore_pause::next_check(state, &key.record.application, copy.provenance.epoch, due);
        if due > state.now || expired == UNCLAIMED_AT_ONCE_MAX {
            return key.set_hold_timer(state, Some(due));
        }
        let routed = copy.to_routed(state);
        held_copies::remove(state, key, &copy);
        // A version that was deployed since the message arrived may be able to start from it.
        if activate(state, key, &routed) {
            return;
        }
        let records::Key { application, orchestration, .. } = &key.record;
        let resume = Some(Resume::Orchestration(orchestration.clone()));
        let newest = catalog.newest(application).ok();
        if let Some(Err(error)) = newest.map(|it| activating_step(state, it, key, &routed.message))
        {
            let reason = filter_faults::reason(format!("{application}/{orchestration}"), &error);
            suspension::suspend(state, &routed, application, reason, resume);
        } else {
            let reason = format!(
                "Unclaimed: no instance of {application}/{orchestration} claimed {key} within {}",
                format_duration(hold)
            );
            failures::unclaimed(state, &routed, application, reason, unclaimed, resume);
        }
        expired += 1;
    }
}

/// A key's correlation, as the newest version that has it defines it.
fn definition<'a>(catalog: &'a Catalog, key: &records::Key) -> Option<&'a Correlation> {
    let versions = catalog.versions(&key.application).iter().rev();
    versions.chain(catalog.upcoming(&key.application)).find_map(|version| {
        let orchestration = version.application.orchestrations.get(key.orchestration.as_str())?;
        orchestration.correlations.get(key.correlation.as_str())
    })
}
