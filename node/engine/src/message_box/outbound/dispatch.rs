//! Starts attempts, as many as each port's `concurrency` and the bound on memory allow.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fermata_language::{Body, Draft, SendPort, SendTransport};

use super::delivery::is_guarded;
use super::{Delivery, DeliveryId, Failure, QueueId, Setback, doubt, get_queued, remove, settle};
use crate::ids::Id;
use crate::message_box::copies;
use crate::records::{CopyRef, Queued, message_copy::Place};
use crate::state::{Rows, State};
use crate::{Catalog, Effect, PortId, Span, Version, traces};

/// How many entries of a queue are read at once.
const PAGE: usize = 32;

/// Which deliveries are in flight, and which queues may have more.
#[derive(Default)]
pub(crate) struct Dispatcher {
    queues: BTreeMap<QueueId, InFlight>,
    to_check: BTreeSet<QueueId>,
    /// For each port, how many attempts its workers have room for, with those in flight.
    workers: BTreeMap<PortId, usize>,
    bytes: usize,
    pub(crate) is_draining: bool,
    /// Why no file may be written for now.
    pub(super) files_held: Option<String>,
}

#[derive(Default)]
struct InFlight {
    /// Every position before this one has been handed out.
    cursor: Id,
    /// By copy.
    attempts: BTreeMap<Id, Attempt>,
    /// Why an attempt is taking too long, until one ends.
    overdue: Option<String>,
    /// The latest attempt succeeded, and that is stored.
    is_well: bool,
    /// Its deliveries are files that may not be written for now.
    is_held: bool,
}

pub(super) struct Attempt {
    body_bytes: usize,
    pub(super) span: Option<Box<Span>>,
}

impl Dispatcher {
    pub(crate) fn check_all(&mut self, catalog: &Catalog) {
        for application in catalog.applications().map(|version| &version.application) {
            for port in application.send_ports.keys() {
                self.check_port(&PortId::new(application.name.clone(), port.clone()));
            }
        }
    }

    pub(super) fn check(&mut self, queue: QueueId) {
        self.to_check.insert(queue);
    }

    pub(crate) fn set_worker_room(&mut self, port: &PortId, room: usize) {
        self.workers.insert(port.clone(), room);
        self.check_port(port);
    }

    /// How many attempts a port has in flight, and what holds them up.
    pub(crate) fn activity(&self, port: &PortId) -> (usize, Option<String>) {
        let queues = both_queues(port).map(|queue| self.queues.get(&queue));
        let queues = || queues.iter().flatten();
        (
            queues().map(|it| it.attempts.len()).sum(),
            (self.files_held.clone().filter(|_| queues().any(|it| it.is_held)))
                .or_else(|| queues().find_map(|it| it.overdue.clone())),
        )
    }

    pub(super) fn report_overdue(&mut self, id: &DeliveryId, reason: String) {
        if let Some(queue) = self.queues.get_mut(&id.queue) {
            queue.overdue = Some(reason);
        }
    }

    pub(crate) fn attempts(&self) -> usize {
        self.queues.values().map(|it| it.attempts.len()).sum()
    }

    pub(super) fn is_in_flight(&self, queue: &QueueId, copy: Id) -> bool {
        self.queues.get(queue).is_some_and(|it| it.attempts.contains_key(&copy))
    }

    /// `None` if it was not in flight.
    pub(super) fn end_attempt(&mut self, id: &DeliveryId) -> Option<Attempt> {
        let queue = self.queues.get_mut(&id.queue)?;
        let attempt = queue.attempts.remove(&id.copy)?;
        queue.overdue = None;
        self.bytes -= attempt.body_bytes;
        self.check(id.queue.clone());
        Some(attempt)
    }

    /// Returns whether this is news, so that a success after a success reads no row.
    pub(super) fn note_outcome(&mut self, port: &PortId, is_success: bool) -> bool {
        let queue =
            self.queues.entry(QueueId { port: port.clone(), is_backup: false }).or_default();
        !(std::mem::replace(&mut queue.is_well, is_success) && is_success)
    }

    fn check_port(&mut self, port: &PortId) {
        self.to_check.extend(both_queues(port));
    }

    /// A queue that stops short has an attempt in flight, whose end has it checked again.
    fn has_room(&self, queue: &QueueId, port: &SendPort, bytes_max: usize) -> bool {
        let in_flight = self.queues.get(queue).map_or(0, |it| it.attempts.len());
        let has_taker = match port.carrier(queue.is_backup).transport {
            SendTransport::Worker => {
                self.workers.get(&queue.port).is_some_and(|room| in_flight < *room)
            }
            _ => true,
        };
        has_taker
            && in_flight < port.concurrency.get() as usize
            && (in_flight == 0 || self.bytes < bytes_max)
    }
}

fn both_queues(port: &PortId) -> [QueueId; 2] {
    [false, true].map(|is_backup| QueueId { port: port.clone(), is_backup })
}

pub(crate) fn dispatch(state: &mut State) {
    let catalog = state.catalog.clone();
    while !state.dispatcher.is_draining
        && let Some(queue) = state.dispatcher.to_check.pop_first()
    {
        let Ok((version, port)) = catalog.send_port(&queue.port) else { continue };
        let (row, mut page) = (queue.row(), Vec::new().into_iter());
        let is_held = state.dispatcher.files_held.is_some()
            && matches!(port.carrier(queue.is_backup).transport, SendTransport::File(_));
        if state.dispatcher.files_held.is_some() {
            let has_work = is_held && !state.rows.scan(&row, &row, 1).is_empty();
            state.dispatcher.queues.entry(queue.clone()).or_default().is_held = has_work;
        }
        while !is_held
            && !catalog.is_stopped(&queue.port)
            && !(state.rewind.needs_sweep() && doubt::applies_to(port))
            && state.dispatcher.has_room(&queue, port, state.limits.delivery_bytes)
            && let in_flight = state.dispatcher.queues.entry(queue.clone()).or_default()
            && let Some((key, entry)) = page.next().or_else(|| {
                let room = (port.concurrency.get() as usize - in_flight.attempts.len()).min(PAGE);
                page = state.rows.scan(&row, &row.clone().id(in_flight.cursor), room).into_iter();
                page.next()
            })
        {
            in_flight.cursor = Id::from_tail(&key).successor();
            begin(state, &queue, &Rows::decode(entry), version, port);
            state.commit();
        }
    }
}

fn begin(
    state: &mut State,
    queue: &QueueId,
    entry: &CopyRef,
    version: &Arc<Version>,
    port: &SendPort,
) {
    let Some((copy, mut queued)) = get_queued(state, entry) else { return };
    // Either of these was in flight when the last leader stopped.
    if queued.is_withdrawn {
        return remove(state, &copy, &mut queued);
    }
    if doubt::is_due(state, &copy, &queued) {
        return doubt::raise(state, copy, queued);
    }
    if queued.is_attempted {
        let failure = Failure::new(Setback::Unknown, "the node stopped during the attempt");
        return settle::give_up(state, copy, queued, &settle::in_doubt(failure));
    }
    let message = copy.parcel(state).message;
    let document = match message.body().document() {
        Ok(document) => document,
        Err(error) => return settle::give_up(state, copy, queued, &Failure::permanent(error)),
    };
    let span = traces::attempt(state, &queue.port, &copy, queued.failures + 1);
    let delivery = Delivery {
        trace: span.as_ref().map(|span| span.context).or(copy.trace),
        id: DeliveryId { queue: queue.clone(), message: entry.message, copy: entry.copy },
        message: message.recast(Draft { body: Body::new(document), ..message.draft().clone() }),
        version: version.clone(),
        staged: queued.staged.clone(),
        was_in_doubt: queued.was_in_doubt(),
        attempt: queued.failures + 1,
        sequence: queued.lane.map(|lane| lane.sequence),
        lost_time: state.rewind.repeats(copy.provenance.era).then(|| state.rewind.lost_time()),
        key: copy.key(&queued, &queue.port),
    };
    if is_guarded(port, queue.is_backup) {
        copies::relocate(state, copy, Place::Queued(Queued { is_attempted: true, ..queued }));
    } else {
        copies::keep_at_hand(state, copy);
    }
    let dispatcher = &mut state.dispatcher;
    dispatcher
        .queues
        .entry(queue.clone())
        .or_default()
        .attempts
        .insert(entry.copy, Attempt { body_bytes: delivery.size(), span });
    dispatcher.bytes += delivery.size();
    state.emit(Effect::Deliver(delivery));
}
