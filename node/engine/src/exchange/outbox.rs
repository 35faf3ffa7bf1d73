//! Queues and ships the signals to other partitions.
//!
//! At most one shipment is in flight to each partition. A shipment starts at the oldest unconfirmed
//! signal, so the receiver can apply whatever is past its cursor.

use std::collections::BTreeSet;

use prost::Message as _;

use super::{channel, channel_row};
use crate::model::records::{Signal, SignalRef, signal::Kind};
use crate::model::{RoutedMessage, records};
use crate::state::values::Writer;
use crate::state::{Row, Rows, State, Table};
use crate::{Effect, Fence, Rejection, Shipment};

/// The receiver applies a shipment as one command, so these limits bound how long that takes.
const SIGNALS_MAX: usize = 1_024;
const BYTES_MAX: usize = 4 << 20;
/// The epoch is in the top bits of a signal's number, so each epoch's numbers are above all earlier
/// ones.
const EPOCH_SHIFT: u32 = 48;

pub(crate) fn epoch_of(signal_number: u64) -> u32 {
    (signal_number >> EPOCH_SHIFT) as u32
}

fn outbox(partition: u32) -> Row {
    Row::new(Table::Outbox).number(partition.into())
}

pub(crate) fn send(state: &mut State, to: u32, kind: Kind, routed: Option<&RoutedMessage>) {
    let mut channel = channel(state, to);
    let number = (channel.sent + 1).max(u64::from(state.share.epoch) << EPOCH_SHIFT);
    (channel.sent, channel.unconfirmed) = (number, channel.unconfirmed + 1);
    state.rows.put(channel_row(to), &channel);
    let routed = routed.map(|it| records::signal::RoutedMessage {
        message: Writer::new(state).envelope(&it.message),
        chain: it.chain,
        owes_reply: it.owes_reply,
        body: Default::default(),
        trace: it.trace,
        provenance: it.provenance,
    });
    state.rows.create(outbox(to).number(number), &Signal { number, routed, kind: Some(kind) });
    state.sent_signals.retain(|it| it.partition != to);
    state.sent_signals.push(SignalRef { partition: to, number });
    state.shipping.to_check.insert(to);
}

pub(crate) fn broadcast(state: &mut State, kind: &Kind) {
    for other in state.share.others() {
        send(state, other, kind.clone(), None);
    }
}

/// Refuses the open transaction's new work if a partition that it signals is cut off, or the
/// backlog is too long.
pub(crate) fn admit(state: &State) -> Result<(), Rejection> {
    let mut backlog = state.ready.len() as u64;
    for SignalRef { partition, .. } in &state.sent_signals {
        if state.shipping.cut_off.contains(partition) {
            return Err(Rejection::CutOff(*partition));
        }
        backlog = backlog.max(channel(state, *partition).unconfirmed);
    }
    if backlog > state.limits.backlog { Err(Rejection::Overloaded) } else { Ok(()) }
}

/// A fence over all the signals sent so far.
pub(crate) fn fence(state: &State) -> Fence {
    let last = |partition| SignalRef { partition, number: channel(state, partition).sent };
    Fence::of(state, &state.share.others().map(last).collect::<Vec<_>>())
}

/// A number that changes with each signal that is sent.
pub(crate) fn sent_marker(state: &State) -> u64 {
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
        let mut formats = BTreeSet::new();
        for mut signal in oldest(state, to) {
            if let Some(routed) = &mut signal.routed {
                if !formats.contains(&routed.message.body.format) {
                    formats.insert(routed.message.body.format.clone());
                }
                let document = state.bodies.load(&routed.message.body).document();
                // A body is missing only if the disk has failed, and then nothing more commits.
                routed.body = document.map(|it| it.bytes().clone()).unwrap_or_default();
            }
            bytes += signal.encoded_len();
            signals.push(signal);
            if bytes >= BYTES_MAX {
                break;
            }
        }
        let formats = formats.iter().filter_map(|it| state.bodies.formats.long_text(it)).collect();
        let shipment = records::Shipment { from: state.share.partition, signals, formats };
        state.shipping.in_flight.insert(to);
        state.emit(Effect::Ship(Shipment { to, signals: shipment.encode_to_vec().into() }));
    }
}

/// Deletes the signals up to `cursor`, which the partition `to` has committed.
pub(crate) fn confirm(state: &mut State, to: u32, cursor: u64) {
    let mut channel = channel(state, to);
    for signal in oldest(state, to).take_while(|signal| signal.number <= cursor) {
        state.rows.delete(outbox(to).number(signal.number));
        state.bodies.release(signal.routed.map(|it| it.message.body.id));
        (channel.confirmed, channel.unconfirmed) = (signal.number, channel.unconfirmed - 1);
    }
    state.rows.put(channel_row(to), &channel);
    state.shipping.in_flight.remove(&to);
    state.shipping.cut_off.remove(&to);
    state.shipping.to_check.insert(to);
}
