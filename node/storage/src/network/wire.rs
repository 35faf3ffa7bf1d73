//! The frames, at format level 1. An exchange's first request says what kind it is.

use std::io;

use bytes::Bytes;
use openraft::raft::{AppendEntriesRequest, VoteRequest};
use prost::{Enumeration, Message};

use crate::consensus::{self, ImageSize, Types};
use crate::records::{LogId, Progress, Vote};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub(super) enum Kind {
    /// Any number of these, each with its response.
    Append = 0,
    Vote = 1,
    PreVote = 2,
    /// A vote in an election that the leader has asked for.
    TransferVote = 3,
    Transfer = 4,
    /// One of these for each chunk, and one response after the last.
    Snapshot = 5,
}

#[derive(Message)]
pub(super) struct Request {
    #[prost(enumeration = "Kind", tag = 1)]
    pub kind: i32,
    #[prost(message, required, tag = 2)]
    pub vote: Vote,
    /// The entry before those appended, or else the last in the sender's log.
    #[prost(message, optional, tag = 3)]
    pub log_id: Option<LogId>,
    #[prost(message, optional, tag = 4)]
    pub committed: Option<LogId>,
    #[prost(message, repeated, tag = 5)]
    pub entries: Vec<Entry>,
    /// In a `Transfer`, the replica that is to become leader.
    #[prost(fixed64, tag = 6)]
    pub successor: u64,
    /// A piece of the snapshot. An empty one marks its end.
    #[prost(bytes = "bytes", tag = 7)]
    pub chunk: Bytes,
    #[prost(message, optional, tag = 8)]
    pub snapshot: Option<Progress>,
    #[prost(message, optional, tag = 9)]
    pub size: Option<ImageSize>,
    /// In a `TransferVote`, the vote of the leader that has asked for the election.
    #[prost(message, optional, tag = 10)]
    pub transfer_from: Option<Vote>,
}

#[derive(Message)]
pub(super) struct Entry {
    #[prost(message, required, tag = 1)]
    pub id: LogId,
    #[prost(bytes = "bytes", tag = 2)]
    pub payload: Bytes,
}

#[derive(Message)]
pub(super) struct Response {
    #[prost(bool, tag = 1)]
    pub is_accepted: bool,
    /// The responder's own. An append gets it only if it is higher.
    #[prost(message, optional, tag = 2)]
    pub vote: Option<Vote>,
    /// The entry that matches or conflicts, or else the last in the responder's log.
    #[prost(message, optional, tag = 3)]
    pub log_id: Option<LogId>,
}

impl Request {
    pub(super) fn new(kind: Kind, vote: consensus::Vote, log_id: Option<consensus::LogId>) -> Self {
        Self {
            kind: kind.into(),
            vote: vote.into(),
            log_id: log_id.map(Into::into),
            ..Self::default()
        }
    }

    pub(super) fn append(request: &AppendEntriesRequest<Types>) -> Self {
        let entries = request.entries.iter().map(consensus::encode_entry);
        Self {
            committed: request.leader_commit.map(Into::into),
            entries: entries.map(|(id, payload)| Entry { id, payload }).collect(),
            ..Self::new(Kind::Append, request.vote, request.prev_log_id)
        }
    }

    pub(super) fn into_append(self) -> io::Result<AppendEntriesRequest<Types>> {
        let entries = self.entries.into_iter().map(|it| consensus::decode_entry(it.id, it.payload));
        Ok(AppendEntriesRequest {
            vote: self.vote.into(),
            prev_log_id: self.log_id.map(Into::into),
            entries: entries.collect::<io::Result<_>>()?,
            leader_commit: self.committed.map(Into::into),
        })
    }

    pub(super) fn into_vote(self) -> VoteRequest<Types> {
        VoteRequest {
            vote: self.vote.into(),
            last_log_id: self.log_id.map(Into::into),
            leadership_transfer_from: self.transfer_from.map(Into::into),
        }
    }
}

pub(super) fn encode(frame: &impl Message) -> Bytes {
    frame.encode_to_vec().into()
}

pub(super) fn decode<M: Message + Default>(frame: io::Result<Bytes>) -> io::Result<M> {
    Ok(M::decode(frame?)?)
}
