//! What operators see. Nothing here writes, and every answer costs a bounded amount of work.

mod causes;
mod health;
mod instances;
mod messages;
mod revisions;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use fermata_language::Source;

pub use self::causes::CauseView;
pub use self::health::PortFailure;
pub use self::instances::{
    EventView, HeldView, InstanceDetail, InstanceQuery, InstanceView, StepView, WaitView,
};
pub use self::messages::{HopView, MessageQuery, MessageState, MessageView};
pub use self::revisions::body_revision;
use jiff::Timestamp;

use crate::model::records;
use crate::model::rejection::contain;
use crate::model::time;
use crate::state::{Row, Rows, State, Table, Use, versions};
use crate::{AuditEntry, Counts, Engine, PortId, Rejection, Version};

/// A page looks at no more rows than this, so a rare match cannot hold up the partition.
const ROWS_PER_PAGE_MAX: usize = 2_000;
const ROWS_PER_SCAN: usize = 100;

pub struct Page<T> {
    /// Each item, with the `from` of a page that would begin with it.
    pub items: Vec<(Vec<u8>, T)>,
    /// Where the next page starts, if there may be one.
    pub next: Option<Vec<u8>>,
}

impl<T> Page<T> {
    /// Merges the same page of each partition's list into one page for the cluster.
    pub fn merge(pages: Vec<Self>, size: usize) -> Self {
        let mut next = pages.iter().filter_map(|page| page.next.clone()).min();
        let mut items: Vec<_> = pages.into_iter().flat_map(|page| page.items).collect();
        items.retain(|(place, _)| next.as_ref().is_none_or(|next| place < next));
        items.sort_by(|a, b| a.0.cmp(&b.0));
        next = items.get(size).map(|(place, _)| place.clone()).or(next);
        items.truncate(size);
        Self { items, next }
    }
}

/// Which page of a list is wanted.
#[derive(Clone, Debug)]
pub struct Paging {
    /// Empty, or the `next` of the page before.
    pub from: Vec<u8>,
    pub size: usize,
}

impl Engine {
    pub fn counts(&self, application: &str) -> Counts {
        self.state.counters.counts(application)
    }

    /// The counts at the end of an interval of [`SAMPLE_MILLIS`](crate::SAMPLE_MILLIS).
    pub fn counts_at(&self, application: &str, interval: i64) -> Counts {
        self.state.counters.counts_at(application, interval)
    }

    /// By orchestration: the instances that have not ended, and the messages that are held.
    pub fn orchestration_counts(&self, application: &str) -> [BTreeMap<String, u64>; 2] {
        let [mut live, mut held] = [BTreeMap::new(), BTreeMap::new()];
        for (of, count) in self.state.counters.uses(application) {
            let (counts, name) = match of {
                Use::Instances { orchestration, .. } => (&mut live, orchestration),
                Use::Held { orchestration, .. } => (&mut held, orchestration),
                Use::Queued { .. } | Use::Suspended { .. } => continue,
            };
            *counts.entry(name.clone()).or_default() += count;
        }
        [live, held]
    }

    /// Any version that was ever deployed. A finished instance's version may have left the catalog.
    pub fn version(&self, application: &str, number: u32) -> Result<Arc<Version>, Rejection> {
        versions::find(&self.state, application, number).map_err(|why| {
            Rejection::NotFound(format!("cannot read version {number} of {application}: {why}"))
        })
    }

    /// The files and the settings that a version was deployed with.
    pub fn source(&self, application: &str, number: u32) -> Option<Source> {
        versions::source(&self.state, application, number)
    }

    /// Whether no application has ever been deployed.
    pub fn is_unused(&self) -> bool {
        let applications = Row::new(Table::Application);
        self.state.rows.scan(&applications, &applications, 1).is_empty()
    }

    /// A page of the audit log, oldest first.
    pub fn audit(&self, paging: &Paging) -> Result<Page<AuditEntry>, Rejection> {
        page(&self.state, &Row::new(Table::Audit), paging, |_, value| {
            Some(Rows::decode::<records::AuditEntry>(value).into())
        })
    }

    pub fn send_port_activity(&self, port: &PortId) -> PortActivity {
        let count = |of| self.state.counters.count_of(&port.application, &of);
        let (in_flight, obstacle) = self.state.dispatcher.activity(port);
        PortActivity {
            queued: count(Use::Queued { port: port.port.to_string() }),
            suspended: count(Use::Suspended { port: port.port.to_string() }),
            in_flight: in_flight as u64,
            obstacle,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct PortActivity {
    /// Includes the deliveries that are in flight, or wait for a retry or behind another.
    pub queued: u64,
    pub in_flight: u64,
    pub suspended: u64,
    /// Why the port's attempts do not start, or do not end.
    pub obstacle: Option<String>,
}

/// Refuses an unknown application. An undeployed one is known, so that its remaining work can be
/// listed.
fn expect_known(state: &State, application: Option<&str>) -> Result<(), Rejection> {
    application
        .filter(|name| !state.counters.knows(name))
        .map_or(Ok(()), |name| state.catalog.newest(name).map(drop))
}

/// One page of the rows under `prefix` that `view` turns into items.
fn page<T>(
    state: &State,
    prefix: &Row,
    paging: &Paging,
    view: impl Fn(&[u8], Bytes) -> Option<T>,
) -> Result<Page<T>, Rejection> {
    contain(|| {
        let mut items = Vec::new();
        let mut from = paging.from.clone();
        for _ in 0..ROWS_PER_PAGE_MAX / ROWS_PER_SCAN {
            let rows = state.rows.scan(prefix, &prefix.clone().bytes(&from), ROWS_PER_SCAN);
            let is_last = rows.len() < ROWS_PER_SCAN;
            for (key, value) in rows {
                if items.len() >= paging.size {
                    return Ok(Page { items, next: Some(from) });
                }
                let rest = &key[prefix.as_bytes().len()..];
                items.extend(view(rest, value).map(|item| (rest.to_vec(), item)));
                from = [rest, &[0]].concat();
            }
            if is_last {
                return Ok(Page { items, next: None });
            }
        }
        Ok(Page { items, next: Some(from) })
    })
}

impl Engine {
    /// Until when a port of either direction waits, and whether for its `window` or its `rate`. Only
    /// the port's home partition knows of its rate.
    pub fn port_wait(&self, id: &PortId) -> Option<(&'static str, Timestamp)> {
        let catalog = self.catalog();
        let (window, rate) = match (catalog.receive_port(id), catalog.send_port(id)) {
            (Ok((_, port)), _) => (port.window.as_ref(), None),
            (_, Ok((_, port))) => (port.window.as_ref(), port.rate),
            _ => return None,
        };
        let turn = || {
            Some(("rate", time::timestamp(rate.and(self.state.dispatcher.next_check(Some(id)))?)))
        };
        window.and_then(|it| Some(("window", it.closed_until(self.now())?))).or_else(turn)
    }
}
