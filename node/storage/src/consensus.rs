//! openraft's types and settings, and their conversion to and from stored records.

use std::fmt;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use openraft::impls::EmptyNode;
use openraft::impls::leader_id_std::LeaderId;
use openraft::type_config::alias;
use openraft::{Config, EntryPayload, SnapshotPolicy};
use prost::Message;

use crate::records::{self, Batch, Payload, Progress, Voters};

openraft::declare_raft_types!(
    pub(crate) Types:
        D = SharedBatch,
        R = Outcome,
        Node = EmptyNode,
        // At most one leader for each term, so that (term, sequence) identifies one batch.
        LeaderId = LeaderId<u64, u64>,
);

pub(crate) type Entry = alias::EntryOf<Types>;
pub(crate) type LogId = alias::LogIdOf<Types>;
pub(crate) type Vote = alias::VoteOf<Types>;

/// A snapshot as it is sent to another replica: the archive's pages, and then the snapshot's file.
pub(crate) struct Image {
    pub(crate) bytes: Box<dyn io::Read + Send>,
    pub(crate) size: ImageSize,
}

/// About how large the two parts of an [`Image`] are, in bytes.
#[derive(Clone, Copy, prost::Message)]
pub(crate) struct ImageSize {
    #[prost(uint64, tag = 1)]
    pub(crate) archive: u64,
    #[prost(uint64, tag = 2)]
    pub(crate) snapshot: u64,
}

impl ImageSize {
    /// The disk that it still takes to receive and install the image, after `received` bytes. The
    /// whole is saved first. Then the archive is written once more, and the snapshot twice: as a
    /// file, and into sled.
    pub(crate) fn disk_needed(self, received: u64) -> u64 {
        let whole = self.archive.saturating_add(self.snapshot).max(received);
        (whole - received).saturating_add(whole).saturating_add(self.snapshot)
    }
}

pub(crate) type Snapshot = alias::SnapshotOf<Types, Image>;
pub(crate) type SnapshotMeta = alias::SnapshotMetaOf<Types>;
type Membership = openraft::Membership<u64, EmptyNode>;

/// A batch with its encoded form, so that a replica encodes or decodes it only once.
#[derive(Clone)]
pub(crate) struct SharedBatch {
    pub batch: Arc<Batch>,
    /// As a [`Payload`].
    pub encoded: Bytes,
}

impl From<Arc<Batch>> for SharedBatch {
    fn from(batch: Arc<Batch>) -> Self {
        Self { encoded: Payload::encode_batch(&batch).into(), batch }
    }
}

/// Names the batch and leaves out its writes, which are users' data.
impl fmt::Display for SharedBatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "batch {}.{}", self.batch.name.term, self.batch.name.sequence)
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
        heartbeat_interval: 200,
        // A follower waits out the leader's lease, which is the maximum, and then a random time
        // between the two. So an election starts 0.8 to 1 s after the last heartbeat.
        election_timeout_min: 300,
        election_timeout_max: 500,
        // A replica that reconnects must not depose a healthy leader.
        enable_pre_vote: Some(true),
        backoff: Some("50ms 100ms ...200ms".into()),
        // Recovery may have cut a damaged end off a follower's log.
        allow_log_reversion: Some(true),
        // A restart must begin a new term, or two different batches could get the same name.
        enable_leader_restore: Some(false),
        // Snapshots are triggered by the log's size in bytes, which openraft does not count.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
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
            learners: membership.non_write_voter_ids().collect(),
        }
    }
}

impl records::Membership {
    fn decoded(self) -> Membership {
        if self.voter_sets.is_empty() {
            return Membership::default();
        }
        let sets = self.voter_sets.into_iter().map(|set| set.node_ids.into_iter().collect());
        Membership::new_with_defaults(sets.collect(), self.learners)
    }
}

impl Progress {
    pub(crate) fn into_meta(self) -> SnapshotMeta {
        let at = self.membership_at.map(Into::into);
        SnapshotMeta {
            last_log_id: self.applied.map(Into::into),
            last_membership: openraft::StoredMembership::new(at, self.membership.decoded()),
        }
    }
}

impl From<&SnapshotMeta> for Progress {
    fn from(meta: &SnapshotMeta) -> Self {
        Self {
            applied: meta.last_log_id.map(Into::into),
            membership: meta.last_membership.membership().into(),
            membership_at: meta.last_membership.log_id().map(Into::into),
            ..Self::default()
        }
    }
}

pub(crate) fn encode_entry(entry: &Entry) -> (records::LogId, Bytes) {
    let payload = match &entry.payload {
        EntryPayload::Blank => Bytes::new(),
        EntryPayload::Normal(batch) => batch.encoded.clone(),
        EntryPayload::Membership(membership) => {
            Payload { batch: None, membership: Some(membership.into()) }.encode_to_vec().into()
        }
    };
    (entry.log_id.into(), payload)
}

pub(crate) fn decode_entry(id: records::LogId, payload: Bytes) -> io::Result<Entry> {
    let Payload { batch, membership } = Payload::decode(payload.clone())?;
    let payload = match (batch, membership) {
        (Some(batch), _) => {
            EntryPayload::Normal(SharedBatch { batch: batch.into(), encoded: payload })
        }
        (None, Some(membership)) => EntryPayload::Membership(membership.decoded()),
        (None, None) => EntryPayload::Blank,
    };
    Ok(Entry { log_id: id.into(), payload })
}
