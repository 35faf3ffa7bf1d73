//! Keys that an instance claims from another partition.
//!
//! The mailbox stays at the key's home, which offers each message to the holder. The holder's
//! partition keeps the offers in a mailbox of its own, so steps read them as they do any other.
//!
//! Invariant: while a key is lent, only the holder's partition takes messages out, and it says so
//! before it releases the key. So none is both consumed there and left behind at home.

use super::keys::{self, Address, Key};
use super::{Parcel, copies, mailbox};
use crate::ids::Id;
use crate::records::{self, Guest, MessageCopy, message_copy::Place, signal::Kind, signal::Loan};
use crate::state::{Row, State, Table};
use crate::time::Millis;
use crate::{InstanceId, exchange};

fn ticket_row(ticket: Id) -> Row {
    Row::new(Table::Ticket).id(ticket)
}

fn guest_row(key: Id, instance: Id) -> Row {
    Row::new(Table::Guest).id(key).id(instance)
}

impl Key {
    fn loan(&self) -> Option<Loan> {
        let (instance, ticket) = self.record.holder.zip(self.record.ticket)?;
        Some(Loan { key: self.id, instance, ticket, ..Loan::default() })
    }

    /// Whether this is its home, and its holder is elsewhere.
    pub(super) fn is_lent(&self, state: &State) -> bool {
        self.record.ticket.is_some() && state.elsewhere(self.id).is_none()
    }
}

/// Signals the partition that is the home of `to`.
fn tell(state: &mut State, to: Id, kind: Kind, parcel: Option<&Parcel>) {
    let partition = state.elsewhere(to).expect("a loan is between two partitions");
    exchange::send(state, partition, kind, parcel);
}

// In the claimant's partition

pub(super) fn claim(state: &mut State, address: &Address<'_>, instance: InstanceId) -> Id {
    let (key, ticket, blank) = (address.id, state.new_id(), Some(address.blank()));
    state.rows.mark(ticket_row(ticket), true);
    let loan = Loan { key, instance: instance.0, ticket, blank, ..Loan::default() };
    tell(state, key, Kind::Claim(loan), None);
    ticket
}

pub(super) fn release(state: &mut State, key: Id, ticket: Id, instance: InstanceId) {
    state.rows.mark(ticket_row(ticket), false);
    let loan = Loan { key, instance: instance.0, ticket, ..Loan::default() };
    if let Some(mut borrowed) = borrowed(state, &loan) {
        let mut from = Id::default();
        while let Some(offer) = mailbox::next(state, &borrowed, from) {
            from = offer.id;
            mailbox::remove(state, &mut borrowed, &offer);
        }
        borrowed.record.holder = None;
        borrowed.save(state);
    }
    tell(state, key, Kind::Release(loan), None);
}

/// `None` if the claim has been released since the signal was sent.
fn borrowed(state: &State, loan: &Loan) -> Option<Key> {
    Key::get(state, loan.key).filter(|key| key.record.ticket == Some(loan.ticket))
}

pub(crate) fn on_granted(state: &mut State, loan: Loan) {
    if state.rows.get::<()>(&ticket_row(loan.ticket)).is_some() {
        let mut key = Key::open(state, loan.key, || loan.blank.unwrap_or_default());
        (key.record.holder, key.record.ticket) = (Some(loan.instance), Some(loan.ticket));
        key.save(state);
        state.ready.wake(InstanceId(loan.instance));
    }
}

pub(crate) fn on_offer(state: &mut State, loan: &Loan, parcel: &Parcel) {
    if let Some(mut key) = borrowed(state, loan) {
        // The home's clock may be ahead, and a turn does not see what is yet to happen.
        mailbox::hold(state, &mut key, parcel, loan.copy, loan.at().min(state.now));
        key.save(state);
        state.ready.wake(InstanceId(loan.instance));
    }
}

/// A copy has left a mailbox for good. If it was an offer, so must its original.
pub(super) fn consume(state: &mut State, key: &Key, copy: &MessageCopy) {
    if let Some((original, loan)) = copy.original().zip(key.loan()) {
        tell(state, key.id, Kind::Consumed(Loan { copy: Some(original), ..loan }), None);
    }
}

/// Whether all that reached a key's mailbox by `time` is here. If not, the holder is woken when it
/// is, so that a slow partition cannot make a message miss its deadline.
pub(crate) fn is_current(state: &mut State, key: Id, time: Millis) -> bool {
    let borrowed = state.elsewhere(key).and_then(|_| Key::get(state, key));
    let Some(mut key) = borrowed.filter(|key| key.record.known_until < Some(time)) else {
        return true;
    };
    if let Some(loan) = key.loan().filter(|_| key.record.asked_until < Some(time)) {
        key.record.asked_until = Some(state.now);
        tell(state, key.id, Kind::Sync(Loan { at: Some(state.now), ..loan }), None);
        key.save(state);
    }
    false
}

pub(crate) fn on_synced(state: &mut State, loan: &Loan) {
    if let Some(mut key) = borrowed(state, loan) {
        key.record.known_until = loan.at;
        key.save(state);
        state.ready.wake(InstanceId(loan.instance));
    }
}

// At the key's home

pub(crate) fn on_claim(state: &mut State, loan: Loan) {
    let (row, ticket) = (guest_row(loan.key, loan.instance), loan.ticket);
    state.rows.put(row.clone(), &Guest { ticket, position: None });
    let key = Key::open(state, loan.key, || loan.blank.unwrap_or_default());
    let position = keys::line_up(state, key, InstanceId(loan.instance));
    state.rows.put(row, &Guest { ticket, position });
}

/// A guest has become the key's holder.
pub(super) fn lend(state: &mut State, key: &mut Key, instance: InstanceId) {
    let guest: Guest = state.rows.get(&guest_row(key.id, instance.0)).expect("it has claimed");
    key.record.ticket = Some(guest.ticket);
    let records::Key { application, orchestration, correlation, values, .. } = key.record.clone();
    let blank =
        records::Key { application, orchestration, correlation, values, ..Default::default() };
    let loan = Loan { blank: Some(blank), ..key.loan().expect("it has a holder") };
    tell(state, instance.0, Kind::Granted(loan), None);
    let mut from = Id::default();
    while let Some(copy) = mailbox::next(state, key, from) {
        from = copy.id.successor();
        offer(state, key, &copy);
    }
}

pub(super) fn offer(state: &mut State, key: &Key, copy: &MessageCopy) {
    let loan = key.loan().expect("the key is lent");
    let loan = Loan { copy: Some(copy.reference()), at: Some(copy.since), ..loan };
    tell(state, loan.instance, Kind::Offer(loan), Some(&copy.parcel(state)));
}

pub(crate) fn on_consumed(state: &mut State, loan: &Loan) {
    let copy = loan.copy.and_then(|copy| copies::get(state, &copy));
    if let Some(copy) = copy.filter(|copy| matches!(copy.place, Some(Place::Held(_)))) {
        mailbox::take(state, loan.key, &copy);
    }
}

pub(crate) fn on_release(state: &mut State, loan: &Loan) {
    let row = guest_row(loan.key, loan.instance);
    if let Some(Guest { position, .. }) = state.rows.get(&row) {
        state.rows.delete(row);
        keys::release(
            state,
            &records::Claim { key: loan.key, position },
            InstanceId(loan.instance),
        );
    }
}
