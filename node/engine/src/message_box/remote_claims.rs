//! Keys that an instance claims from another partition.
//!
//! The mailbox stays at the key's home, which offers each message to the holder. The holder's
//! partition keeps the offers in a mailbox of its own, so steps read them as they do any other.
//!
//! Invariant: while a key has a remote holder, only the holder's partition takes messages out, and
//! it reports them before it releases the key. So no message is both consumed there and left behind
//! at home.

use super::held_copies;
use super::keys::{Address, Key};
use crate::model::records::signal::{Kind, RemoteClaim};
use crate::model::records::{MessageCopy, RemoteClaimant};
use crate::model::{Id, Millis, RoutedMessage, records};
use crate::state::{Row, State, Table};
use crate::{InstanceId, exchange};

fn claim_row(claim_id: Id) -> Row {
    Row::new(Table::RemoteClaim).id(claim_id)
}

pub(super) fn claimant_row(key: Id, instance: Id) -> Row {
    Row::new(Table::RemoteClaimant).id(key).id(instance)
}

impl Key {
    fn remote_claim(&self) -> Option<RemoteClaim> {
        let (instance, claim_id) = self.record.holder.zip(self.record.claim_id)?;
        Some(RemoteClaim { key: self.id, instance, claim_id, ..RemoteClaim::default() })
    }

    /// Whether this partition is the key's home, and the holder is in another.
    pub(crate) fn has_remote_holder(&self, state: &State) -> bool {
        self.record.claim_id.is_some() && state.remote_home(self.id).is_none()
    }
}

/// Signals the partition that is the home of `to`.
fn signal(state: &mut State, to: Id, kind: Kind, routed: Option<&RoutedMessage>) {
    let partition = state.remote_home(to).expect("a remote claim is between two partitions");
    exchange::send(state, partition, kind, routed);
}

// In the claimant's partition

pub(super) fn claim(state: &mut State, address: &Address<'_>, instance: InstanceId) -> Id {
    let (key, claim_id, blank) = (address.id, state.new_id(), Some(address.blank()));
    state.rows.mark(claim_row(claim_id), true);
    let claim =
        RemoteClaim { key, instance: instance.0, claim_id, blank, ..RemoteClaim::default() };
    signal(state, key, Kind::Claim(claim), None);
    claim_id
}

pub(super) fn release(state: &mut State, key: Id, claim_id: Id, instance: InstanceId) {
    state.rows.mark(claim_row(claim_id), false);
    let claim = RemoteClaim { key, instance: instance.0, claim_id, ..RemoteClaim::default() };
    if let Some(mut mirror) = mirror(state, &claim) {
        let mut from = Id::default();
        while let Some(offer) = held_copies::next(state, &mirror, from) {
            from = offer.id;
            held_copies::remove(state, &mut mirror, &offer);
        }
        mirror.record.holder = None;
        mirror.save(state);
    }
    signal(state, key, Kind::Release(claim), None);
}

/// This partition's record of a key that it holds remotely. `None` if the claim has been released
/// since the signal was sent.
fn mirror(state: &State, claim: &RemoteClaim) -> Option<Key> {
    Key::get(state, claim.key).filter(|key| key.record.claim_id == Some(claim.claim_id))
}

pub(crate) fn on_granted(state: &mut State, claim: RemoteClaim) {
    if state.rows.get::<()>(&claim_row(claim.claim_id)).is_some() {
        let mut key = Key::open(state, claim.key, || claim.blank.unwrap_or_default());
        (key.record.holder, key.record.claim_id) = (Some(claim.instance), Some(claim.claim_id));
        key.save(state);
        state.ready.wake(InstanceId(claim.instance));
    }
}

pub(crate) fn on_offer(state: &mut State, claim: &RemoteClaim, routed: &RoutedMessage) {
    if let Some(mut key) = mirror(state, claim) {
        // The home's clock may be ahead, and a turn does not see messages from the future.
        held_copies::hold(state, &mut key, routed, claim.copy, claim.at().min(state.now));
        key.save(state);
        state.ready.wake(InstanceId(claim.instance));
    }
}

/// If a copy that has left its mailbox was an offer, tells the key's home to remove the original.
pub(super) fn consume(state: &mut State, key: &Key, copy: &MessageCopy) {
    if let Some((original, claim)) = copy.original().zip(key.remote_claim()) {
        signal(state, key.id, Kind::Consumed(RemoteClaim { copy: Some(original), ..claim }), None);
    }
}

/// Whether every message that reached a key's mailbox by `time` has been offered here. If not, asks
/// the key's home and wakes the holder on its answer, so that a slow partition cannot make a
/// message miss its deadline.
pub(crate) fn has_all_offers(state: &mut State, key: Id, time: Millis) -> bool {
    let mirror = state.remote_home(key).and_then(|_| Key::get(state, key));
    let Some(mut key) = mirror.filter(|key| key.record.known_until < Some(time)) else {
        return true;
    };
    if let Some(claim) = key.remote_claim().filter(|_| key.record.asked_until < Some(time)) {
        key.record.asked_until = Some(state.now);
        signal(state, key.id, Kind::Sync(RemoteClaim { at: Some(state.now), ..claim }), None);
        key.save(state);
    }
    false
}

pub(crate) fn on_synced(state: &mut State, claim: &RemoteClaim) {
    if let Some(mut key) = mirror(state, claim) {
        key.record.known_until = claim.at;
        key.save(state);
        state.ready.wake(InstanceId(claim.instance));
    }
}

// At the key's home

/// Tells a remote claimant that it now holds the key, and offers it the messages in the mailbox.
pub(super) fn grant_remotely(state: &mut State, key: &mut Key, instance: InstanceId) {
    let claimant: RemoteClaimant =
        state.rows.get(&claimant_row(key.id, instance.0)).expect("it has claimed");
    key.record.claim_id = Some(claimant.claim_id);
    let records::Key { application, orchestration, correlation, values, .. } = key.record.clone();
    let blank =
        records::Key { application, orchestration, correlation, values, ..Default::default() };
    let claim = RemoteClaim { blank: Some(blank), ..key.remote_claim().expect("it has a holder") };
    signal(state, instance.0, Kind::Granted(claim), None);
    let mut from = Id::default();
    while let Some(copy) = held_copies::next(state, key, from) {
        from = copy.id.successor();
        offer(state, key, &copy);
    }
}

pub(super) fn offer(state: &mut State, key: &Key, copy: &MessageCopy) {
    let claim = key.remote_claim().expect("the key has a remote holder");
    let claim = RemoteClaim { copy: Some(copy.reference()), at: Some(copy.since), ..claim };
    signal(state, claim.instance, Kind::Offer(claim), Some(&copy.to_routed(state)));
}
