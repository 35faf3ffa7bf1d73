//! Signals on their way out.
//!
//! A partition has one shipment in flight to each other. It starts at the oldest signal that is not
//! confirmed, so a receiver can take whatever is past its cursor.

use std::collections::BTreeSet;

use prost::Message as _;

use super::{Fence, Share, Shipment, channel, channel_row};
use crate::message_box::Parcel;
use crate::records::{self, Forward, Signal, signal::Kind};
use crate::state::values::Writer;
use crate::state::{Row, Rows, State, Table};
use crate::{Effect, Rejection};

/// A shipment is one command to its receiver, so these bound how long it holds that up.
const SIGNALS_MAX: usize = 1_024;
const BYTES_MAX: usize = 4 << 20;
/// An era's numbers start above all that an earlier one can have used.
const ERA_SHIFT: u32 = 48;

pub(crate) struct Shipping {
    /// The partitions for which there may be something to ship.
    to_check: BTreeSet<u32>,
    in_flight: BTreeSet<u32>,
    pub(crate) cut_off: BTreeSet<u32>,
}

impl Shipping {
    pub(crate) fn new(share: Share) -> Self {
        let (in_flight, cut_off) = Default::default();
        Self { to_check: share.others().collect(), in_flight, cut_off }
    }
}

pub(crate) fn era_of(signal_number: u64) -> u32 {
    (signal_number >> ERA_SHIFT) as u32
}

fn outbox(partition: u32) -> Row {
    Row::new(Table::Outbox).number(partition.into())
}

pub(crate) fn send(state: &mut State, to: u32, kind: Kind, parcel: Option<&Parcel>) {
    let mut channel = channel(state, to);
    let number = (channel.sent + 1).max(u64::from(state.share.era) << ERA_SHIFT);
    (channel.sent, channel.unconfirmed) = (number, channel.unconfirmed + 1);
    state.rows.put(channel_row(to), &channel);
    let parcel = parcel.map(|it| records::signal::Parcel {
        message: Writer::new(state).envelope(&it.message),
        chain: it.chain,
        owes_reply: it.owes_reply,
        body: Default::default(),
        trace: it.trace,
        provenance: it.provenance,
    });
    state.rows.create(outbox(to).number(number), &Signal { number, parcel, kind: Some(kind) });
    state.forwards.retain(|it| it.partition != to);
    state.forwards.push(Forward { partition: to, number });
    state.shipping.to_check.insert(to);
}

pub(crate) fn broadcast(state: &mut State, kind: &Kind) {
    for other in state.share.others() {
        send(state, other, kind.clone(), None);
    }
}

/// Refuses new work from outside, whose signals the open transaction has, if it could only pile up.
pub(crate) fn admit(state: &State) -> Result<(), Rejection> {
    let mut backlog = state.ready.len() as u64;
    for Forward { partition, .. } in &state.forwards {
        if state.shipping.cut_off.contains(partition) {
            return Err(Rejection::CutOff(*partition));
        }
        backlog = backlog.max(channel(state, *partition).unconfirmed);
    }
    if backlog > state.limits.backlog { Err(Rejection::Overloaded) } else { Ok(()) }
}

/// All that has been sent so far.
pub(crate) fn fence(state: &State) -> Fence {
    let last = |partition| Forward { partition, number: channel(state, partition).sent };
    Fence::of(state, &state.share.others().map(last).collect::<Vec<_>>())
}

/// A number that changes with each signal that is sent.
pub(crate) fn mark(state: &State) -> u64 {
    state.share.others().fold(0, |sum, other| sum.wrapping_add(channel(state, other).sent))
}

fn oldest(state: &State, to: u32) -> impl Iterator<Item = Signal> + use<> {
    let from = outbox(to).number(channel(state, to).confirmed + 1);
    state.rows.scan(&outbox(to), &from, SIGNALS_MAX).into_iter().map(|(_, it)| Rows::decode(it))
}

pub(crate) fn ship(state: &mut State) {
    while let Some(to) = state.shipping.to_check.pop_first() {
        if state.shipping.in_flight.contains(&to) || channel(state, to).unconfirmed == 0 {
            continue;
        }
        let (mut signals, mut bytes) = (Vec::new(), 0);
        for mut signal in oldest(state, to) {
            if let Some(parcel) = &mut signal.parcel {
                let document = state.bodies.load(&parcel.message.body).document();
                // Only a failed disk has no body, and then nothing more commits.
                parcel.body = document.map(|it| it.bytes().clone()).unwrap_or_default();
            }
            bytes += signal.encoded_len();
            signals.push(signal);
            if bytes >= BYTES_MAX {
                break;
            }
        }
        let shipment = records::Shipment { from: state.share.partition, signals };
        state.shipping.in_flight.insert(to);
        state.emit(Effect::Ship(Shipment { to, signals: shipment.encode_to_vec().into() }));
    }
}

/// A partition has committed all signals up to `cursor`.
pub(crate) fn confirm(state: &mut State, to: u32, cursor: u64) {
    let mut channel = channel(state, to);
    for signal in oldest(state, to).take_while(|signal| signal.number <= cursor) {
        state.rows.delete(outbox(to).number(signal.number));
        state.bodies.release(signal.parcel.map(|it| it.message.body.id));
        (channel.confirmed, channel.unconfirmed) = (signal.number, channel.unconfirmed - 1);
    }
    state.rows.put(channel_row(to), &channel);
    state.shipping.in_flight.remove(&to);
    state.shipping.cut_off.remove(&to);
    state.shipping.to_check.insert(to);
}
