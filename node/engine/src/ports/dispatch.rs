//! Starts attempts, as many as each port's `concurrency` and pace, and the bound on memory, allow.

use std::sync::Arc;

use fermata_language::{Body, Draft, SendPort};

use super::pace;
use crate::message_box::copies;
use crate::message_box::outbound::give_up::{give_up, in_doubt};
use crate::message_box::outbound::{doubt, get_queued, remove};
use crate::model::delivery::must_not_repeat;
use crate::model::records::{CopyRef, Queued, message_copy::Place};
use crate::model::{Id, QueueId};
use crate::state::{Attempt, Rows, State, spans};
use crate::{Delivery, DeliveryId, Effect, Failure, FailureKind, Version};

/// How many entries of a queue are read at once.
const PAGE: usize = 32;

pub(crate) fn dispatch(state: &mut State) {
    let catalog = state.catalog.clone();
    while !state.dispatcher.is_draining
        && let Some(queue) = state.dispatcher.to_check.pop_first()
    {
        let Ok((version, port)) = catalog.send_port(&queue.port) else { continue };
        // Other partitions may be waiting, whatever this one has to send.
        if let Some(rate) = port.rate.filter(|_| !queue.is_backup) {
            pace::give_turn(state, &queue.port, rate);
            state.commit();
        }
        let (row, mut page) = (queue.row(), Vec::new().into_iter());
        let is_held = state.dispatcher.files_held.is_some()
            && port.transport(queue.is_backup).endpoint.writes_files();
        if state.dispatcher.files_held.is_some() {
            let has_work = is_held && !state.rows.scan(&row, &row, 1).is_empty();
            state.dispatcher.queues.entry(queue.clone()).or_default().is_held = has_work;
        }
        let awaits_sweep = state.rewind.needs_sweep() && doubt::applies_to(port);
        if is_held
            || awaits_sweep
            || catalog.is_stopped(&queue.port)
            || !pace::is_open(state, &queue, port)
        {
            continue;
        }
        while state.dispatcher.has_room(&queue, port, state.limits.delivery_bytes)
            && let in_flight = state.dispatcher.queues.entry(queue.clone()).or_default()
            && let Some((key, entry)) = page.next().or_else(|| {
                let room = (port.concurrency.get() as usize - in_flight.attempts.len()).min(PAGE);
                page = state.rows.scan(&row, &row.clone().id(in_flight.cursor), room).into_iter();
                page.next()
            })
            && let entry = Rows::decode(entry)
            && (is_beside_rate(state, &entry, port) || pace::take_attempt(state, &queue, port))
        {
            let in_flight = state.dispatcher.queues.entry(queue.clone()).or_default();
            in_flight.cursor = Id::from_tail(&key).successor();
            begin(state, &queue, &entry, version, port);
            state.commit();
        }
    }
}

/// An attempt that only addresses a set does not reach the partner.
fn is_beside_rate(state: &State, entry: &CopyRef, port: &SendPort) -> bool {
    port.rate.is_some()
        && copies::get(state, entry).is_some_and(|it| it.provenance.awaits_envelope(port))
}

fn begin(
    state: &mut State,
    queue: &QueueId,
    entry: &CopyRef,
    version: &Arc<Version>,
    port: &SendPort,
) {
    let Some((copy, mut queued)) = get_queued(state, entry) else { return };
    // A copy that is withdrawn or attempted was in flight when the last leader stopped.
    if queued.is_withdrawn {
        return remove(state, &copy, &mut queued);
    }
    if doubt::is_due(state, &copy, &queued) {
        return doubt::raise(state, copy, queued);
    }
    if queued.is_attempted {
        let failure = Failure::new(FailureKind::Unknown, "the node stopped during the attempt");
        return give_up(state, copy, queued, &in_doubt(failure));
    }
    let message = copy.to_routed(state).message;
    let document = match message.body().document() {
        Ok(document) => document,
        Err(error) => return give_up(state, copy, queued, &Failure::permanent(error)),
    };
    let span = spans::attempt(state, &queue.port, &copy, queued.failures + 1);
    let delivery = Delivery {
        trace: span.as_ref().map(|span| span.context).or(copy.trace),
        id: DeliveryId { queue: queue.clone(), message: entry.message, copy: entry.copy },
        message: message.recast(Draft { body: Body::new(document), ..message.draft().clone() }),
        version: version.clone(),
        staged: queued.staged.clone(),
        was_in_doubt: queued.was_in_doubt(),
        is_awaited: queued.awaiter.is_some(),
        attempt: queued.failures + 1,
        sequence: queued.ordered_queue.map(|entry| entry.sequence),
        lost_time: state.rewind.may_repeat(copy.provenance.epoch).then(|| state.rewind.lost_time()),
        sent: None,
        key: copy.key(&queued, &queue.port),
        provenance: copy.provenance,
    };
    if must_not_repeat(port, queue.is_backup) && !delivery.awaits_envelope() {
        copies::relocate(state, copy, Place::Queued(Queued { is_attempted: true, ..queued }));
    } else {
        copies::cache(state, copy);
    }
    state
        .dispatcher
        .begin_attempt(&delivery.id, Attempt { body_bytes: delivery.size(), span, sent: None });
    state.emit(Effect::Deliver(delivery));
}
