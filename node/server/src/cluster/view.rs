//! What a node makes of the reports that it has.

use std::collections::BTreeMap;
use std::sync::Arc;

use fermata_proto::v1::NodeState;

use crate::peer::{Holding, Report, Roster};
use crate::supervisor::Condition;

#[derive(Default)]
pub(super) struct View {
    pub(super) condition: Condition,
    pub(super) roster: Option<Arc<Roster>>,
    /// Of each node that answers, this one too, by name.
    pub(super) reports: BTreeMap<String, Arc<Report>>,
    /// Never empty.
    pub(super) partitions: Vec<PartitionView>,
}

#[derive(Clone, Default)]
pub(super) struct PartitionView {
    /// The node that leads it with a quorum, and its replica.
    pub(super) leader: Option<(String, Holding)>,
    /// Its replicas are where the roster says.
    pub(super) is_settled: bool,
    /// It has had no quorum for `--quorum-timeout`.
    pub(super) is_lost: bool,
    /// Too many of its nodes are low on disk.
    pub(super) is_full: bool,
    /// Whether it has only part of a backup, as its leader last said. `None` until one has served.
    pub(super) is_restoring: Option<bool>,
}

impl View {
    pub(super) fn is_restoring(&self) -> bool {
        self.partitions.iter().any(|it| it.is_restoring == Some(true))
    }

    /// The supervisor knows only of quorums, and a partition that has one may still not work.
    pub(super) fn state(&self) -> NodeState {
        let is_unknown = self.partitions.iter().any(|it| it.is_restoring.is_none());
        match self.condition.state {
            NodeState::Running | NodeState::Degraded if self.is_restoring() => NodeState::Restoring,
            NodeState::Running if is_unknown => NodeState::Starting,
            state => state,
        }
    }
}

impl PartitionView {
    pub(super) fn of(
        partition: u32,
        roster: &Roster,
        reports: &BTreeMap<String, Arc<Report>>,
    ) -> Self {
        let own = || reports.iter().filter(|(_, it)| it.cluster() == Some(roster.cluster));
        let holdings = || {
            own()
                .flat_map(|(name, report)| report.holdings.iter().map(move |it| (name, report, it)))
        };
        let holdings = || holdings().filter(|(.., it)| it.partition == partition);
        let leader = holdings().filter(|(.., it)| it.leads).max_by_key(|(.., it)| it.term);
        let low = holdings().filter(|(_, report, _)| report.is_low_on_disk).count();
        let is_informed =
            |report: &Report| report.roster.iter().any(|it| it.revision == roster.revision);
        Self {
            leader: leader.map(|(name, _, holding)| (name.clone(), *holding)),
            is_settled: leader.is_some_and(|(_, report, it)| it.is_settled && is_informed(report)),
            is_lost: false,
            is_restoring: leader.and_then(|(.., it)| it.is_serving.then_some(it.is_restoring)),
            is_full: 2 * low >= roster.groups[partition as usize].seats.len(),
        }
    }
}

impl Report {
    pub(super) fn cluster(&self) -> Option<u64> {
        self.roster.as_ref().map(|roster| roster.cluster)
    }
}
