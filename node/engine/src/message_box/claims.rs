//! Instances claim keys, wait in line for them, and release them.
//!
//! Invariant: a key has claimants only while it has a holder.

use super::keys::{Address, Key};
use super::remote_claims::{self, claimant_row};
use super::{copies, mailbox};
use crate::InstanceId;
use crate::model::records::RemoteClaimant;
use crate::model::records::message_copy::Place;
use crate::model::records::signal::RemoteClaim;
use crate::model::{Id, records};
use crate::state::{Row, State, Table};

fn claimants(key: &Key) -> Row {
    Row::new(Table::Claimant).id(key.id)
}

/// Gives an instance a key, or queues it for the key.
pub(crate) fn claim(
    state: &mut State,
    address: &Address<'_>,
    instance: InstanceId,
) -> records::Claim {
    let position = match state.remote_home(address.id) {
        Some(_) => Some(remote_claims::claim(state, address, instance)),
        None => add_claimant(state, Key::open(state, address.id, || address.blank()), instance),
    };
    records::Claim { key: address.id, position }
}

/// Grants the key if it is free. Otherwise queues the instance, and returns its position.
fn add_claimant(state: &mut State, mut key: Key, instance: InstanceId) -> Option<Id> {
    let position = if key.holder().is_none() {
        grant(state, &mut key, instance);
        None
    } else {
        let position = state.new_id();
        state.rows.create(claimants(&key).id(position), &instance.0);
        key.record.claimants += 1;
        Some(position)
    };
    key.save(state);
    position
}

fn grant(state: &mut State, key: &mut Key, instance: InstanceId) {
    key.set_holder(state, instance);
    if state.remote_home(instance.0).is_some() {
        remote_claims::grant_remotely(state, key, instance);
    }
}

/// Releases a key, or leaves the queue for it. A released key goes to its next claimant, or else to
/// the oldest message in its mailbox that can start an instance.
pub(crate) fn release(state: &mut State, claim: &records::Claim, instance: InstanceId) {
    if let Some((_, claim_id)) = state.remote_home(claim.key).zip(claim.position) {
        return remote_claims::release(state, claim.key, claim_id, instance);
    }
    let mut key = Key::get(state, claim.key).expect("a claimed key exists");
    if key.holder() != Some(instance) {
        let position = claim.position.expect("a claimant that does not hold a key is queued");
        state.rows.delete(claimants(&key).id(position));
        key.record.claimants -= 1;
        return key.save(state);
    }
    (key.record.holder, key.record.claim_id) = (None, None);
    key.record.released_at = state.now;
    if key.record.claimants > 0 {
        // Claimants are in order, and none is ahead of the last holder.
        let from = claim.position.unwrap_or_default();
        let (position, next) = state.rows.first(&claimants(&key), from).expect("it has claimants");
        state.rows.delete(claimants(&key).id(position));
        key.record.claimants -= 1;
        grant(state, &mut key, InstanceId(next));
        if !key.has_remote_holder(state) {
            state.ready.wake(InstanceId(next));
        }
    } else {
        mailbox::activate_from_mailbox(state, &mut key);
    }
    key.save(state);
}

// Signals from a claimant in another partition

pub(crate) fn on_claim(state: &mut State, claim: RemoteClaim) {
    let (row, claim_id) = (claimant_row(claim.key, claim.instance), claim.claim_id);
    state.rows.put(row.clone(), &RemoteClaimant { claim_id, position: None });
    let key = Key::open(state, claim.key, || claim.blank.unwrap_or_default());
    let position = add_claimant(state, key, InstanceId(claim.instance));
    state.rows.put(row, &RemoteClaimant { claim_id, position });
}

pub(crate) fn on_consumed(state: &mut State, claim: &RemoteClaim) {
    let copy = claim.copy.and_then(|copy| copies::get(state, &copy));
    if let Some(copy) = copy.filter(|copy| matches!(copy.place, Some(Place::Held(_)))) {
        mailbox::take(state, claim.key, &copy);
    }
}

pub(crate) fn on_release(state: &mut State, claim: &RemoteClaim) {
    let row = claimant_row(claim.key, claim.instance);
    if let Some(RemoteClaimant { position, .. }) = state.rows.get(&row) {
        state.rows.delete(row);
        let instance = InstanceId(claim.instance);
        release(state, &records::Claim { key: claim.key, position }, instance);
    }
}
