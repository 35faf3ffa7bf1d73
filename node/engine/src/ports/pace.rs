//! Holds a send port to its `rate` and its `window`.
//!
//! A rate holds for the whole cluster, so the port's home partition gives out *turns*, one at a time
//! and to the partitions in the order that they ask. A turn allows one attempt or, at a high rate,
//! those of [`TURN_MILLIS`]. The next comes when the rate has paid for it.
//!
//! Invariant: a turn is stored in the batch that lets its attempts out, and one that is not used is
//! not saved up. So neither a restart nor a backlog brings a burst.

use fermata_language::{Rate, SendPort};

use crate::model::records::Turns;
use crate::model::records::signal::{Kind, Turn};
use crate::model::{Millis, QueueId, time};
use crate::state::{Row, State, Table};
use crate::{PortId, exchange};

const TURN_MILLIS: Millis = 20;

fn row(port: &PortId) -> Row {
    Row::new(Table::Turns).port(port)
}

fn signal(port: &PortId) -> Turn {
    Turn { application: port.application.to_string(), port: port.port.to_string() }
}

/// Whether a queue's window is open. If not, the queue is checked again when it opens.
pub(super) fn is_open(state: &mut State, queue: &QueueId, port: &SendPort) -> bool {
    let window = port.window.as_ref().filter(|_| !queue.is_backup);
    let opens = window.and_then(|it| it.closed_until(time::timestamp(state.now)));
    opens.inspect(|at| state.dispatcher.check_at(&queue.port, at.as_millisecond())).is_none()
}

/// Takes leave for one attempt. Without it, the queue is checked again when its turn comes.
pub(super) fn take_attempt(state: &mut State, queue: &QueueId, port: &SendPort) -> bool {
    let Some(rate) = port.rate.filter(|_| !queue.is_backup) else { return true };
    let port = &queue.port;
    if state.dispatcher.take_allowance(port, state.now) {
        return true;
    }
    match state.remote_home(port.id()) {
        Some(home) if state.dispatcher.asked_turns.insert(port.clone()) => {
            exchange::send(state, home, Kind::AskTurn(signal(port)), None);
        }
        Some(_) => {}
        None => {
            enlist(state, port, state.share.partition);
            give_turn(state, port, rate);
        }
    }
    state.commit();
    state.dispatcher.take_allowance(port, state.now)
}

/// At the port's home: adds a partition to those that wait for a turn.
pub(crate) fn enlist(state: &mut State, port: &PortId, partition: u32) {
    let mut turns: Turns = state.rows.get(&row(port)).unwrap_or_default();
    if !turns.waiting.contains(&partition) {
        turns.waiting.push(partition);
        state.rows.put(row(port), &turns);
        state.dispatcher.check_at(port, state.now);
    }
}

/// At the port's home: gives the next turn if it is due.
pub(super) fn give_turn(state: &mut State, port: &PortId, rate: Rate) {
    let Some(mut turns) = state.rows.get::<Turns>(&row(port)) else { return };
    if turns.waiting.is_empty() {
        return;
    }
    // The last turn may have been given at a higher rate, which this one need not pay for.
    let owed = |turns: &Turns| time_for(rate, turns.attempts.min(attempts_in_turn(rate)));
    let next = |turns: &Turns| turns.at.saturating_add(owed(turns));
    if next(&turns) <= state.now {
        (turns.at, turns.attempts) = (state.now, attempts_in_turn(rate));
        let partition = turns.waiting.remove(0);
        state.rows.put(row(port), &turns);
        match partition == state.share.partition {
            true => state.dispatcher.allow(port, turns.attempts, state.now + TURN_MILLIS),
            false => exchange::send(state, partition, Kind::GiveTurn(signal(port)), None),
        }
    }
    if !turns.waiting.is_empty() {
        state.dispatcher.check_at(port, next(&turns));
    }
}

pub(crate) fn receive_turn(state: &mut State, port: PortId) {
    let rate = state.catalog.send_port(&port).ok().and_then(|(_, it)| it.rate);
    state.dispatcher.asked_turns.remove(&port);
    state.dispatcher.allow(&port, rate.map_or(0, attempts_in_turn), state.now + TURN_MILLIS);
    state.dispatcher.check(QueueId { port, is_backup: false });
}

fn attempts_in_turn(rate: Rate) -> u32 {
    let attempts = i128::from(rate.count) * i128::from(TURN_MILLIS) / rate.period.as_millis();
    attempts.clamp(1, u32::MAX.into()) as u32
}

/// Rounded up, so that the rate is never passed.
fn time_for(rate: Rate, attempts: u32) -> Millis {
    let millis =
        (rate.period.as_millis() as u128 * u128::from(attempts)).div_ceil(rate.count.into());
    millis.try_into().unwrap_or(Millis::MAX)
}
