//! What is kept in memory about the attempts to deliver.

use std::collections::{BTreeMap, BTreeSet};

use fermata_language::{Document, SendPort};

use crate::model::{Id, Millis, QueueId};
use crate::{Catalog, DeliveryId, PortId, Span};

/// Which deliveries are in flight, and which queues may have more.
#[derive(Default)]
pub(crate) struct Dispatcher {
    pub(crate) queues: BTreeMap<QueueId, InFlight>,
    pub(crate) to_check: BTreeSet<QueueId>,
    /// For each port, how many attempts its workers have room for, including those in flight.
    workers: BTreeMap<PortId, usize>,
    /// When to check each port that waits for its `window` or its `rate`.
    due: BTreeMap<PortId, Millis>,
    /// What is left of each port's turn: how many attempts, and until when.
    allowances: BTreeMap<PortId, (u32, Millis)>,
    /// The ports whose home partitions owe this one a turn.
    pub(crate) asked_turns: BTreeSet<PortId>,
    /// The size of the bodies in flight.
    bytes: usize,
    pub(crate) is_draining: bool,
    /// Why no file may be written for now.
    pub(crate) files_held: Option<String>,
}

#[derive(Default)]
pub(crate) struct InFlight {
    /// Every position before this one has been handed out.
    pub(crate) cursor: Id,
    /// The attempts in flight, by the copy's id.
    pub(crate) attempts: BTreeMap<Id, Attempt>,
    /// Why an attempt is taking too long, until one ends.
    overdue: Option<String>,
    /// The latest attempt succeeded, and that is stored.
    is_healthy: bool,
    /// The queue has files to write, and writing files is paused.
    pub(crate) is_held: bool,
}

pub(crate) struct Attempt {
    pub(crate) body_bytes: usize,
    pub(crate) span: Option<Box<Span>>,
    /// What was sent, if that is not the body.
    pub(crate) sent: Option<Document>,
}

impl Dispatcher {
    /// Has the next dispatch look at every queue.
    pub(crate) fn check_all(&mut self, catalog: &Catalog) {
        catalog.send_ports().for_each(|port| self.check_port(&port));
    }

    pub(crate) fn check(&mut self, queue: QueueId) {
        self.to_check.insert(queue);
    }

    pub(crate) fn check_at(&mut self, port: &PortId, at: Millis) {
        self.due.insert(port.clone(), at);
    }

    /// When this port, or with `None` any, is next to be checked.
    pub(crate) fn next_check(&self, port: Option<&PortId>) -> Option<Millis> {
        port.map_or_else(|| self.due.values().min(), |port| self.due.get(port)).copied()
    }

    /// Has the next dispatch look at the ports that are due. Returns whether there are any.
    pub(crate) fn check_due(&mut self, now: Millis) -> bool {
        let due = Vec::from_iter(self.due.extract_if(.., |_, at| *at <= now));
        due.iter().for_each(|(port, _)| self.check_port(port));
        !due.is_empty()
    }

    pub(crate) fn allow(&mut self, port: &PortId, attempts: u32, until: Millis) {
        self.allowances.insert(port.clone(), (attempts, until));
    }

    pub(crate) fn take_allowance(&mut self, port: &PortId, now: Millis) -> bool {
        let left = self.allowances.get_mut(port).filter(|(left, until)| *left > 0 && now < *until);
        left.map(|(left, _)| *left -= 1).is_some()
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

    pub(crate) fn report_overdue(&mut self, id: &DeliveryId, reason: String) {
        if let Some(queue) = self.queues.get_mut(&id.queue) {
            queue.overdue = Some(reason);
        }
    }

    pub(crate) fn attempts(&self) -> usize {
        self.queues.values().map(|it| it.attempts.len()).sum()
    }

    pub(crate) fn is_in_flight(&self, queue: &QueueId, copy: Id) -> bool {
        self.queues.get(queue).is_some_and(|it| it.attempts.contains_key(&copy))
    }

    pub(crate) fn begin_attempt(&mut self, id: &DeliveryId, attempt: Attempt) {
        self.bytes += attempt.body_bytes;
        self.queues.entry(id.queue.clone()).or_default().attempts.insert(id.copy, attempt);
    }

    pub(crate) fn attempt(&mut self, id: &DeliveryId) -> Option<&mut Attempt> {
        self.queues.get_mut(&id.queue)?.attempts.get_mut(&id.copy)
    }

    /// Whether the workers of a port have any room at all.
    pub(crate) fn has_workers(&self, port: &PortId) -> bool {
        self.workers.get(port).is_some_and(|room| *room > 0)
    }

    /// Removes an attempt. `None` if it was not in flight.
    pub(crate) fn end_attempt(&mut self, id: &DeliveryId) -> Option<Attempt> {
        let queue = self.queues.get_mut(&id.queue)?;
        let attempt = queue.attempts.remove(&id.copy)?;
        queue.overdue = None;
        self.bytes -= attempt.body_bytes;
        self.check(id.queue.clone());
        Some(attempt)
    }

    /// Returns whether the outcome must be stored. A success after a success need not be.
    pub(crate) fn note_outcome(&mut self, port: &PortId, is_success: bool) -> bool {
        let queue =
            self.queues.entry(QueueId { port: port.clone(), is_backup: false }).or_default();
        !(std::mem::replace(&mut queue.is_healthy, is_success) && is_success)
    }

    fn check_port(&mut self, port: &PortId) {
        self.to_check.extend(both_queues(port));
    }

    /// Whether another attempt may start. A queue without room is checked again when one of its
    /// attempts ends.
    pub(crate) fn has_room(&self, queue: &QueueId, port: &SendPort, bytes_max: usize) -> bool {
        let in_flight = self.queues.get(queue).map_or(0, |it| it.attempts.len());
        let has_taker = !port.transport(queue.is_backup).endpoint.is_pulled()
            || self.workers.get(&queue.port).is_some_and(|room| in_flight < *room);
        has_taker
            && in_flight < port.concurrency.get() as usize
            && (in_flight == 0 || self.bytes < bytes_max)
    }
}

fn both_queues(port: &PortId) -> [QueueId; 2] {
    [false, true].map(|is_backup| QueueId { port: port.clone(), is_backup })
}
