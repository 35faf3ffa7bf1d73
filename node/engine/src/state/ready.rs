//! The instances that need a turn, in the order in which they get one.
//!
//! Invariant: at a seal, each has a `Ready` row. Most have had their turn before the seal, and
//! never get one.

use std::collections::HashSet;

use hashlink::LinkedHashMap;

use super::{Row, Rows, Table};
use crate::InstanceId;
use crate::model::Id;

pub(crate) struct Ready {
    /// Each instance, with whether it has a row. Those without one are all at the back.
    queue: LinkedHashMap<InstanceId, bool>,
    /// The instances that wait for a computation or for a port to catch up. Each has a row, so that
    /// a new leader gives it a turn.
    parked: HashSet<InstanceId>,
}

impl Ready {
    pub(super) fn open(rows: &Rows) -> Self {
        let stored = rows.all::<()>(&Row::new(Table::Ready)).into_iter();
        let queue = stored.map(|(key, ())| (InstanceId(Id::from_tail(&key)), true)).collect();
        Self { queue, parked: HashSet::new() }
    }

    pub(crate) fn len(&self) -> usize {
        self.queue.len() + self.parked.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub(crate) fn is_queued(&self, instance: InstanceId) -> bool {
        self.queue.contains_key(&instance)
    }

    pub(crate) fn wake(&mut self, instance: InstanceId) {
        if !self.queue.contains_key(&instance) && !self.parked.contains(&instance) {
            self.queue.insert(instance, false);
        }
    }

    /// Sets aside an instance that has just had a turn.
    pub(crate) fn park(&mut self, instance: InstanceId, rows: &mut Rows) {
        self.queue.remove(&instance);
        self.parked.insert(instance);
        rows.put(Row::new(Table::Ready).id(instance.0), &());
        rows.commit();
    }

    /// Puts a parked instance at the front of the queue, since it has already waited.
    pub(crate) fn unpark(&mut self, instance: InstanceId) {
        if self.parked.remove(&instance) {
            self.queue.insert(instance, true);
            self.queue.to_front(&instance);
        }
    }

    /// The next instance to get a turn. Its row is deleted at once, even if the turn fails.
    pub(crate) fn pop(&mut self, rows: &mut Rows) -> Option<InstanceId> {
        let (instance, has_row) = self.queue.pop_front()?;
        if has_row {
            rows.delete(Row::new(Table::Ready).id(instance.0));
            rows.commit();
        }
        Some(instance)
    }

    pub(super) fn seal(&mut self, rows: &mut Rows) {
        for (instance, has_row) in self.queue.iter_mut().rev().take_while(|(_, has)| !**has) {
            rows.create(Row::new(Table::Ready).id(instance.0), &());
            *has_row = true;
        }
    }
}
