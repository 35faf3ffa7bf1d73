//! openraft's types and settings, and their conversion to and from stored records.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::impls::BasicNode;
use openraft::impls::leader_id_std::LeaderId;
use openraft::network::{RPCOption, RaftNetworkFactory, RaftNetworkV2};
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, VoteRequest, VoteResponse,
};
use openraft::type_config::alias;
use openraft::{Config, EntryPayload, SnapshotPolicy};
use prost::Message;

use crate::machine::Machine;
use crate::records::{self, Batch, Payload, Progress, Voters};

openraft::declare_raft_types!(
    pub(crate) Types:
        D = SharedBatch,
        R = Outcome,
        // One leader to a term, so that (term, sequence) names one batch.
        LeaderId = LeaderId<u64, u64>,
);

pub(crate) type Raft = openraft::Raft<Types, Machine>;
pub(crate) type Entry = alias::EntryOf<Types>;
pub(crate) type LogId = alias::LogIdOf<Types>;
pub(crate) type Vote = alias::VoteOf<Types>;
pub(crate) type Snapshot = alias::SnapshotOf<Types, File>;
pub(crate) type SnapshotMeta = alias::SnapshotMetaOf<Types>;
type Membership = openraft::Membership<u64, BasicNode>;

#[derive(Clone)]
pub(crate) struct SharedBatch(pub Arc<Batch>);

/// Names the batch and leaves out its writes, which are users' data.
impl fmt::Display for SharedBatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "batch {}.{}", self.0.name.term, self.0.name.sequence)
    }
}

impl fmt::Debug for SharedBatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Outcome {
    Applied,
    /// The batch did not follow its predecessor, and changed nothing.
    Void,
}

pub(crate) fn config(partition: u32) -> Config {
    Config {
        cluster_name: format!("partition-{partition}"),
        // A lone voter has nobody to send heartbeats to or to time out on.
        enable_tick: false,
        // A restart must begin a new term, or two different batches could get the same name.
        enable_leader_restore: Some(false),
        // Snapshots follow bytes, which openraft does not count.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: 0,
        ..Config::default()
    }
}

impl From<LogId> for records::LogId {
    fn from(id: LogId) -> Self {
        Self { term: id.leader_id.term, index: id.index }
    }
}

impl From<records::LogId> for LogId {
    fn from(id: records::LogId) -> Self {
        LogId::new_term_index(id.term, id.index)
    }
}

impl From<Vote> for records::Vote {
    fn from(Vote { leader_id, committed }: Vote) -> Self {
        Self { term: leader_id.term, node_id: leader_id.voted_for, committed }
    }
}

impl From<records::Vote> for Vote {
    fn from(vote: records::Vote) -> Self {
        Vote { committed: vote.committed, ..Vote::new(vote.term, vote.node_id) }
    }
}

impl From<&Membership> for records::Membership {
    fn from(membership: &Membership) -> Self {
        let sets = membership.get_joint_config().iter();
        Self {
            voter_sets: sets.map(|set| Voters { node_ids: Vec::from_iter(set.clone()) }).collect(),
            addresses: membership.nodes().map(|(id, node)| (*id, node.addr.clone())).collect(),
        }
    }
}

impl records::Membership {
    fn decoded(self) -> io::Result<Membership> {
        if self.voter_sets.is_empty() {
            return Ok(Membership::default());
        }
        let sets = self.voter_sets.into_iter().map(|set| set.node_ids.into_iter().collect());
        let nodes = self.addresses.into_iter().map(|(id, addr)| (id, BasicNode { addr }));
        Membership::new(sets.collect(), BTreeMap::from_iter(nodes)).map_err(io::Error::other)
    }
}

impl Progress {
    pub(crate) fn into_meta(self) -> io::Result<SnapshotMeta> {
        let at = self.membership_at.map(Into::into);
        Ok(SnapshotMeta {
            last_log_id: self.applied.map(Into::into),
            last_membership: openraft::StoredMembership::new(at, self.membership.decoded()?),
        })
    }
}

pub(crate) fn encode_entry(entry: &Entry) -> (records::LogId, Bytes) {
    let payload = match &entry.payload {
        EntryPayload::Blank => Vec::new(),
        EntryPayload::Normal(SharedBatch(batch)) => Payload::encode_batch(batch),
        EntryPayload::Membership(membership) => {
            Payload { batch: None, membership: Some(membership.into()) }.encode_to_vec()
        }
    };
    (entry.log_id.into(), payload.into())
}

pub(crate) fn decode_entry(id: records::LogId, payload: Bytes) -> io::Result<Entry> {
    let Payload { batch, membership } = Payload::decode(payload)?;
    let payload = match (batch, membership) {
        (Some(batch), _) => EntryPayload::Normal(SharedBatch(Arc::new(batch))),
        (None, Some(membership)) => EntryPayload::Membership(membership.decoded()?),
        (None, None) => EntryPayload::Blank,
    };
    Ok(Entry { log_id: id.into(), payload })
}

/// The network of a group with one voter, on which nobody else can be reached.
pub(crate) struct NoPeers;

fn unreachable() -> Unreachable<Types> {
    Unreachable::new(&io::Error::other("this node has no peers"))
}

impl RaftNetworkFactory<Types> for NoPeers {
    type Network = NoPeers;

    async fn new_client(&mut self, _: u64, _: &BasicNode) -> NoPeers {
        NoPeers
    }
}

impl RaftNetworkV2<Types> for NoPeers {
    type SnapshotData = File;

    async fn append_entries(
        &mut self,
        _: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendEntriesResponse<Types>, RPCError<Types>> {
        Err(unreachable().into())
    }

    async fn vote(
        &mut self,
        _: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        Err(unreachable().into())
    }

    async fn full_snapshot(
        &mut self,
        _: Vote,
        _: Snapshot,
        _: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        Err(unreachable().into())
    }
}
