//! Running counts of each application's instances and messages, so that nothing has to scan.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use super::{Row, Rows, Table};
use crate::records;

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    InstancesRunning = 0,
    InstancesWaiting = 1,
    /// Those of the waiting that have a timer.
    InstancesDelayed = 2,
    InstancesSuspended = 3,
    /// A total, which retention does not lower.
    InstancesCompleted = 4,
    /// A total, which retention does not lower.
    InstancesTerminated = 5,
    MessagesHeld = 6,
    MessagesQueued = 7,
    MessagesSuspended = 8,
    /// A total.
    MessagesReceived = 9,
    /// A total.
    MessagesDelivered = 10,
}

#[derive(Clone, Debug, Default)]
pub struct Counts(Vec<u64>);

impl Index<Count> for Counts {
    type Output = u64;

    fn index(&self, count: Count) -> &u64 {
        self.0.get(count as usize).unwrap_or(&0)
    }
}

pub(crate) struct Tallies {
    by_application: BTreeMap<String, records::Tally>,
    /// How the tallies that the open transaction has changed stood before it.
    undo: Vec<records::Tally>,
    /// Changed in the open batch.
    changed: BTreeSet<String>,
}

impl Tallies {
    pub(super) fn open(rows: &Rows) -> Self {
        let stored = rows.all::<records::Tally>(&Row::new(Table::Tally)).into_iter();
        let by_application = stored.map(|(_, it)| (it.application.clone(), it)).collect();
        Self { by_application, undo: Vec::new(), changed: BTreeSet::new() }
    }

    pub(crate) fn counts(&self, application: &str) -> Counts {
        self.by_application.get(application).map(|it| Counts(it.counts.clone())).unwrap_or_default()
    }

    pub(crate) fn total(&self, count: Count) -> u64 {
        self.by_application.values().filter_map(|it| it.counts.get(count as usize)).sum()
    }

    /// The versions of an application that instances still run on.
    pub(crate) fn live_versions(&self, application: &str) -> impl Iterator<Item = u32> {
        self.by_application.get(application).into_iter().flat_map(|it| it.live.keys().copied())
    }

    pub(crate) fn add(&mut self, application: &str, count: Count, change: i64) {
        let counts = &mut self.change(application).counts;
        counts.resize(counts.len().max(count as usize + 1), 0);
        counts[count as usize] = counts[count as usize].saturating_add_signed(change);
    }

    pub(crate) fn add_live(&mut self, application: &str, version: u32, change: i64) {
        let live = &mut self.change(application).live;
        match live.get(&version).unwrap_or(&0).saturating_add_signed(change) {
            0 => live.remove(&version),
            count => live.insert(version, count),
        };
    }

    fn change(&mut self, application: &str) -> &mut records::Tally {
        if !self.changed.contains(application) {
            self.changed.insert(application.into());
            self.by_application.entry(application.into()).or_insert_with(|| records::Tally {
                application: application.into(),
                ..records::Tally::default()
            });
        }
        let tally = self.by_application.get_mut(application).expect("a changed tally exists");
        if !self.undo.iter().any(|before| before.application == application) {
            self.undo.push(tally.clone());
        }
        tally
    }

    pub(super) fn commit(&mut self) {
        self.undo.clear();
    }

    pub(super) fn rollback(&mut self) {
        for before in self.undo.drain(..) {
            self.by_application.insert(before.application.clone(), before);
        }
    }

    pub(super) fn seal(&mut self, rows: &mut Rows) {
        for application in std::mem::take(&mut self.changed) {
            rows.put(Row::new(Table::Tally).name(&application), &self.by_application[&application]);
        }
    }
}
