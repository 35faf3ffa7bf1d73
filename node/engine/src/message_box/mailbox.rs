//! Mailboxes. A mailbox belongs to its key and not to an instance, so no message becomes a zombie.
//!
//! Invariant: while a key has no holder, nothing in its mailbox can activate the orchestration,
//! and a hold timer is set unless the mailbox is empty.

use fermata_language::{Correlation, Message, Unclaimed, format_duration};

use super::keys::{Address, Key};
use super::{Parcel, copies, selects, suspension};
use crate::ids::Id;
use crate::instance::{self, Activation};
use crate::records::{self, CopyRef, MessageCopy, message_copy::Place, suspended::Resume};
use crate::state::{Row, State, Table};
use crate::{Catalog, Notice, time};

/// One timer gives up this many unclaimed messages, and leaves the rest to the next.
const UNCLAIMED_AT_ONCE_MAX: usize = 256;

fn mailbox(key: Id) -> Row {
    Row::new(Table::Mailbox).id(key)
}

pub(super) fn join(state: &mut State, address: &Address<'_>, parcel: &Parcel) {
    let mut key = Key::open(state, address);
    if key.holder().is_some() || !activate(state, &mut key, parcel) {
        let id = state.new_id();
        let place = Place::Held(records::Held { key: key.id });
        copies::create(state, id, parcel, &key.record.application, place);
        let entry = CopyRef { message: parcel.message.id().into(), copy: id };
        state.rows.create(mailbox(key.id).id(id), &entry);
        key.record.messages += 1;
        match key.holder() {
            Some(holder) => state.ready.wake(holder),
            None if key.record.hold_ends_at.is_none() => expire(state, &mut key),
            None => {}
        }
    }
    key.save(state);
}

/// The oldest message under a key, from position `from` on.
pub(crate) fn next(state: &State, key: &Key, from: Id) -> Option<MessageCopy> {
    if key.record.messages == 0 {
        return None;
    }
    let (_, entry) = state.rows.first(&mailbox(key.id), from.max(key.record.floor))?;
    Some(copies::get(state, &entry).expect("a mailbox holds copies that exist"))
}

/// Takes a copy that is held out of its mailbox, for good.
pub(crate) fn take(state: &mut State, key: Id, copy: &MessageCopy) {
    let mut key = Key::get(state, key).expect("a key with messages exists");
    remove(state, &mut key, copy);
    key.save(state);
}

fn remove(state: &mut State, key: &mut Key, copy: &MessageCopy) {
    state.rows.delete(mailbox(key.id).id(copy.id));
    key.record.messages -= 1;
    if key.record.messages == 0 {
        key.record.floor = state.ids.last();
    }
    copies::remove(state, copy);
}

/// Starts an instance from the oldest message that can, under a key that has just been released.
pub(super) fn offer_leftovers(state: &mut State, key: &mut Key) {
    let mut candidate = next(state, key, Id::default());
    key.record.floor = candidate.as_ref().map_or(key.record.floor, |oldest| oldest.id);
    while let Some(copy) = candidate {
        if activate(state, key, &copy.parcel(state)) {
            return remove(state, key, &copy);
        }
        candidate = next(state, key, copy.id.successor());
    }
    expire(state, key);
}

/// Starts an instance of the newest version as the key's holder, if the message can.
fn activate(state: &mut State, key: &mut Key, parcel: &Parcel) -> bool {
    let catalog = state.catalog.clone();
    let Ok(version) = catalog.newest(&key.record.application) else { return false };
    let application = &version.application;
    let Some(orchestration) = application.orchestrations.get(key.record.orchestration.as_str())
    else {
        return false;
    };
    let makes_key = |name: &str, message: &Message| {
        Address::of(application, orchestration, name, message.properties())
            .is_ok_and(|address| address.id == key.id)
    };
    let found = orchestration.receives().find_map(|(step, receive)| {
        let correlation = receive.mailbox().filter(|_| receive.activates)?;
        let fits = makes_key(correlation, &parcel.message)
            && selects(&receive.selector, version, &parcel.message, &state.limits.language);
        fits.then_some((step, correlation))
    });
    let Some((step, correlation)) = found else { return false };
    let activation = Activation { step, parcel: parcel.clone() };
    let held = Some((correlation, key.id));
    let instance = instance::start(state, version, orchestration, activation, held);
    key.grant(state, instance);
    true
}

/// The hold timer has fired.
pub(crate) fn end_hold(state: &mut State, key: Id) {
    if let Some(mut key) = Key::get(state, key).filter(|key| key.holder().is_none()) {
        key.record.hold_ends_at = None;
        expire(state, &mut key);
        key.save(state);
    }
}

/// Gives up what has waited for `hold` under a key with no holder, and sets a timer for the rest.
fn expire(state: &mut State, key: &mut Key) {
    let catalog = state.catalog.clone();
    // A correlation that is no longer deployed will never be claimed.
    let (hold, unclaimed) = definition(&catalog, &key.record)
        .map_or((jiff::SignedDuration::ZERO, Unclaimed::Suspend), |it| (it.hold, it.unclaimed));
    let mut given_up = 0;
    while let Some(copy) = next(state, key, Id::default()) {
        key.record.floor = copy.id;
        let due = time::after(copy.since.max(key.record.released_at), hold);
        if due > state.now || given_up == UNCLAIMED_AT_ONCE_MAX {
            return key.set_hold_timer(state, Some(due));
        }
        let parcel = copy.parcel(state);
        remove(state, key, &copy);
        // A deployment may have made it able to, since it arrived.
        if activate(state, key, &parcel) {
            return;
        }
        let records::Key { application, orchestration, .. } = &key.record;
        let reason = format!(
            "Unclaimed: no instance of {application}/{orchestration} claimed {key} within {}",
            format_duration(hold)
        );
        match unclaimed {
            Unclaimed::Suspend => {
                let resume = Some(Resume::Orchestration(orchestration.clone()));
                suspension::suspend(state, &parcel, application, reason, resume);
            }
            Unclaimed::Discard => {
                state.notice(Notice::Discarded { message: parcel.message.id(), reason });
            }
        }
        given_up += 1;
    }
}

/// A key's correlation, as the newest version that has it defines it.
fn definition<'a>(catalog: &'a Catalog, key: &records::Key) -> Option<&'a Correlation> {
    catalog.versions(&key.application).iter().rev().find_map(|version| {
        let orchestration = version.application.orchestrations.get(key.orchestration.as_str())?;
        orchestration.correlations.get(key.correlation.as_str())
    })
}
