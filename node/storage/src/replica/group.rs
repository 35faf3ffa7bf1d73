//! Changes to a replica's group: initializing it, changing its voters, and transferring leadership.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use openraft::ChangeMembers;
use openraft::async_runtime::watch::WatchReceiver;
use openraft::impls::EmptyNode;

use super::Replica;
use crate::raft::status;

/// A successor that has not taken over by then never will.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(1);

fn nodes(ids: impl IntoIterator<Item = u64>) -> BTreeMap<u64, EmptyNode> {
    ids.into_iter().map(|id| (id, EmptyNode {})).collect()
}

impl Replica {
    /// Creates the group and starts an election, unless this replica already knows the group. Every
    /// replica that calls this must name the same voters.
    pub async fn initialize(&self, voters: BTreeSet<u64>) {
        self.raft.initialize(nodes(voters)).await.ok();
    }

    /// In the leader: takes the group one step toward having exactly these voters. New ones first
    /// catch up as learners, so the quorum never waits for them. A step that fails can be repeated.
    pub async fn change_voters(&self, voters: &BTreeSet<u64>) {
        let stored = self.raft.server_metrics().borrow_watched().membership_config.clone();
        let (group, status) = (stored.membership(), self.status());
        let newcomers: BTreeSet<_> = voters - &group.voter_ids().collect();
        let strays: BTreeSet<_> = &group.non_write_voter_ids().collect() - voters;
        let change = if newcomers.iter().any(|id| group.get_node(id).is_none()) {
            ChangeMembers::AddNodes(nodes(newcomers))
        } else if !strays.is_empty() {
            ChangeMembers::RemoveNodes(strays)
        } else {
            let answers = |id: &u64| id == self.raft.node_id() || status.caught_up.contains(id);
            // Without a quorum of the new voters the change would stop all work until there is one.
            let has_quorum = 2 * voters.iter().filter(|id| answers(id)).count() > voters.len();
            if status.voters == *voters || !has_quorum || !newcomers.iter().all(answers) {
                return;
            }
            ChangeMembers::ReplaceAllVoters(voters.clone())
        };
        self.raft.change_membership(change, false).await.ok();
    }

    /// In the leader: has another voter take over, with no wait for a timeout.
    pub async fn transfer_leadership(&self, successor: u64) {
        let term = self.status().term;
        self.raft.trigger().transfer_leader(successor).await.ok();
        let deposed = status::leading(&self.raft, |leading| leading != Some(term));
        if tokio::time::timeout(TRANSFER_TIMEOUT, deposed).await.is_err() {
            // Raft takes no more writes in this term, so start a new one.
            self.raft.trigger().elect(false).await.ok();
        }
    }
}
