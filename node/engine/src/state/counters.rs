//! Running counts of each application's instances and messages, so that nothing has to scan.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Index;

use super::{Row, Rows, Table};
use crate::model::records::r#use::Kind;
use crate::model::{Millis, records};

/// How many intervals' counts are remembered, in memory only: 15 minutes' worth.
pub const SAMPLES: usize = 180;
pub const SAMPLE_MILLIS: i64 = 5_000;

/// What is counted. The discriminants are part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    InstancesRunning = 0,
    InstancesWaiting = 1,
    /// The waiting instances that have a timer.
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

/// Work that depends on one part of an application.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Use {
    /// Instances that have not ended.
    Instances {
        version: u32,
        orchestration: String,
    },
    Held {
        orchestration: String,
        correlation: String,
    },
    Queued {
        port: String,
    },
    /// Deliveries that are suspended.
    Suspended {
        port: String,
    },
}

enum Counter {
    Count(Count),
    Use(Use),
}

#[derive(Default)]
struct ApplicationCounters {
    application: String,
    counts: Vec<u64>,
    uses: BTreeMap<Use, u64>,
    /// The counts at the end of each interval in which they changed. The first stands for all time
    /// before the second.
    past: VecDeque<(i64, Vec<u64>)>,
    /// The counters have changed in the open batch.
    has_changed: bool,
}

/// The counters of all applications. Reads do not see the open transaction.
#[derive(Default)]
pub(crate) struct Counters {
    all: Vec<ApplicationCounters>,
    by_application: BTreeMap<String, usize>,
    pending: Vec<(usize, Counter, i64)>,
    /// The interval in which this engine began. Nothing is known of those before it.
    pub(crate) first_interval: Option<i64>,
}

impl Counters {
    pub(super) fn open(rows: &Rows) -> Self {
        let mut counters = Self::default();
        for (_, stored) in rows.all::<records::Counters>(&Row::new(Table::Counters)) {
            let index = counters.index(&stored.application);
            counters.all[index].past = [(i64::MIN, stored.counts.clone())].into();
            counters.all[index].counts = stored.counts;
            counters.all[index].uses = stored.uses.into_iter().map(Use::read).collect();
        }
        counters
    }

    pub(crate) fn knows(&self, application: &str) -> bool {
        self.by_application.contains_key(application)
    }

    pub(crate) fn counts(&self, application: &str) -> Counts {
        self.get(application).map(|it| Counts(it.counts.clone())).unwrap_or_default()
    }

    /// The counts at the end of an interval. Intervals are numbered from the Unix epoch.
    pub(crate) fn counts_at(&self, application: &str, interval: i64) -> Counts {
        let Some(ApplicationCounters { past, .. }) = self.get(application) else {
            return Counts::default();
        };
        let index = past.partition_point(|(it, _)| *it <= interval).saturating_sub(1);
        Counts(past[index].1.clone())
    }

    pub(crate) fn total(&self, count: Count) -> u64 {
        self.all.iter().filter_map(|it| it.counts.get(count as usize)).sum()
    }

    /// The parts of an application that work depends on, with their counts, none of which is zero.
    pub(crate) fn uses(&self, application: &str) -> impl Iterator<Item = (&Use, u64)> {
        self.get(application).into_iter().flat_map(|it| &it.uses).map(|(it, count)| (it, *count))
    }

    pub(crate) fn count_of(&self, application: &str, of: &Use) -> u64 {
        self.get(application).and_then(|it| it.uses.get(of)).copied().unwrap_or(0)
    }

    /// The versions of an application that instances still run on.
    pub(crate) fn live_versions(&self, application: &str) -> BTreeSet<u32> {
        let version = |(it, _): (&Use, u64)| match it {
            Use::Instances { version, .. } => Some(*version),
            _ => None,
        };
        self.uses(application).filter_map(version).collect()
    }

    pub(crate) fn add(&mut self, application: &str, count: Count, change: i64) {
        let index = self.index(application);
        self.pending.push((index, Counter::Count(count), change));
    }

    pub(crate) fn add_use(&mut self, application: &str, of: Use, change: i64) {
        let index = self.index(application);
        self.pending.push((index, Counter::Use(of), change));
    }

    fn get(&self, application: &str) -> Option<&ApplicationCounters> {
        self.by_application.get(application).map(|index| &self.all[*index])
    }

    fn index(&mut self, application: &str) -> usize {
        self.by_application.get(application).copied().unwrap_or_else(|| {
            self.by_application.insert(application.into(), self.all.len());
            let (application, past) = (application.into(), [(i64::MIN, Vec::new())].into());
            self.all.push(ApplicationCounters { application, past, ..Default::default() });
            self.all.len() - 1
        })
    }

    pub(super) fn commit(&mut self) {
        for (index, counter, change) in self.pending.drain(..) {
            let ApplicationCounters { counts, uses, has_changed, .. } = &mut self.all[index];
            *has_changed = true;
            match counter {
                Counter::Count(count) => {
                    counts.resize(counts.len().max(count as usize + 1), 0);
                    counts[count as usize] = counts[count as usize].saturating_add_signed(change);
                }
                Counter::Use(of) => match uses.get(&of).unwrap_or(&0).saturating_add_signed(change)
                {
                    0 => drop(uses.remove(&of)),
                    count => drop(uses.insert(of, count)),
                },
            }
        }
    }

    pub(super) fn rollback(&mut self) {
        self.pending.clear();
    }

    pub(super) fn seal(&mut self, rows: &mut Rows, now: Millis) {
        let interval = now / SAMPLE_MILLIS;
        self.first_interval.get_or_insert(interval);
        for entry in self.all.iter_mut().filter(|it| it.has_changed) {
            entry.has_changed = false;
            entry.past.pop_back_if(|(latest, _)| *latest == interval);
            entry.past.push_back((interval, entry.counts.clone()));
            if entry.past.len() > SAMPLES + 2 {
                entry.past.pop_front();
            }
            let stored = records::Counters {
                application: entry.application.clone(),
                counts: entry.counts.clone(),
                uses: entry.uses.iter().map(|(of, count)| of.write(*count)).collect(),
            };
            rows.put(Row::new(Table::Counters).name(&entry.application), &stored);
        }
    }
}

impl Use {
    pub(crate) fn write(&self, count: u64) -> records::Use {
        let (kind, name, version, correlation) = match self.clone() {
            Self::Instances { version, orchestration } => {
                (Kind::Instances, orchestration, version, String::new())
            }
            Self::Held { orchestration, correlation } => {
                (Kind::Held, orchestration, 0, correlation)
            }
            Self::Queued { port } => (Kind::Queued, port, 0, String::new()),
            Self::Suspended { port } => (Kind::Suspended, port, 0, String::new()),
        };
        records::Use { kind: kind.into(), name, version, correlation, count }
    }

    pub(crate) fn read(stored: records::Use) -> (Self, u64) {
        let kind = stored.kind();
        let records::Use { name, version, correlation, count, .. } = stored;
        let of = match kind {
            Kind::Instances => Self::Instances { version, orchestration: name },
            Kind::Held => Self::Held { orchestration: name, correlation },
            Kind::Queued => Self::Queued { port: name },
            Kind::Suspended => Self::Suspended { port: name },
        };
        (of, count)
    }
}
