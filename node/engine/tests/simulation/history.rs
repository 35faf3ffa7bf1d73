//! All that has been seen of a schedule.
//!
//! Invariant: notices are in the order of their commits, so each comes after whatever caused it.

use std::fmt::Arguments;

use fermata_engine::{Notice, PortId, Published, Reply};
use fermata_language::MessageId;

use crate::agenda::Millis;
use crate::cluster::Leader;

/// A message from outside. Its place in [`History::sent`] is its `n`.
#[derive(Debug)]
pub(crate) struct Sent {
    pub(crate) publisher: usize,
    pub(crate) type_name: &'static str,
    pub(crate) key: u32,
    pub(crate) edition: u32,
    pub(crate) port: PortId,
    pub(crate) partition: u32,
    pub(crate) began_at: Millis,
    /// When the message was first acknowledged, and under which id.
    pub(crate) acknowledged: Option<(Millis, MessageId)>,
    /// The reply that came with its latest acknowledgement.
    pub(crate) recalled: Option<Reply>,
}

pub(crate) struct Attempt {
    pub(crate) message: MessageId,
    pub(crate) idempotency_key: String,
    /// At an ordered port: the port and key that make its ordered queue, and its sequence number.
    pub(crate) place: Option<((String, u64), u64)>,
}

#[derive(Default)]
pub(crate) struct History {
    pub(crate) sent: Vec<Sent>,
    pub(crate) notices: Vec<(Millis, Notice)>,
    pub(crate) attempts: Vec<Attempt>,
    /// Each reply, with the partition that it came from.
    pub(crate) replies: Vec<(u32, MessageId, Reply)>,
    is_traced: bool,
}

impl Sent {
    pub(crate) fn id(&self) -> MessageId {
        self.acknowledged.unwrap_or_else(|| panic!("{self:?} is never acknowledged")).1
    }
}

impl History {
    pub(crate) fn new(is_traced: bool) -> Self {
        Self { is_traced, ..Self::default() }
    }

    pub(crate) fn trace(&self, now: Millis, what: Arguments<'_>) {
        if self.is_traced {
            println!("{now:>8} {what}");
        }
    }

    pub(crate) fn notice(&mut self, now: Millis, leader: Leader, notice: Notice) {
        if self.is_traced {
            self.trace(now, format_args!("p{} {}", leader.partition, describe(&notice)));
        }
        if let Notice::MessageSuspended { reason, .. } | Notice::InstanceSuspended { reason, .. } =
            &notice
        {
            assert!(!reason.contains("InternalError"), "{reason}");
        }
        assert!(!matches!(notice, Notice::VersionUnreadable { .. }), "{notice:?}");
        self.notices.push((now, notice));
    }

    pub(crate) fn reply(&mut self, leader: Leader, message: MessageId, reply: Reply) {
        self.replies.push((leader.partition, message, reply));
    }

    /// Returns whether this is the message's first acknowledgement.
    pub(crate) fn acknowledge(&mut self, now: Millis, n: usize, published: Published) -> bool {
        let sent = &mut self.sent[n];
        let is_first = sent.acknowledged.is_none();
        let (_, id) = *sent.acknowledged.get_or_insert((now, published.id));
        assert_eq!(id, published.id, "message {n} is acknowledged under two ids");
        sent.recalled = published.reply;
        let Sent { type_name, key, edition, .. } = self.sent[n];
        self.trace(now, format_args!("{id} is message {n}: {type_name} {key}, edition {edition}"));
        is_first
    }
}

/// Describes the history with the ids that failures show.
fn describe(notice: &Notice) -> String {
    match notice {
        Notice::Received { message, .. } => format!("{message} is received"),
        Notice::Started { instance, orchestration, .. } => format!("{instance} is {orchestration}"),
        Notice::Consumed { instance, message } => format!("{instance} consumes {message}"),
        Notice::Delivered { message, port, .. } => format!("{message} is delivered by {port}"),
        Notice::DeliveryRetried { message, reason, .. } => format!("{message} fails: {reason}"),
        Notice::Discarded { message, reason } => format!("{message} is discarded: {reason}"),
        Notice::MessageSuspended { message, reason, .. } => format!("{message} stops: {reason}"),
        Notice::Logged { instance, text } => format!("{instance} logs: {text}"),
        Notice::InstanceSuspended { instance, reason } => format!("{instance} stops: {reason}"),
        Notice::Completed { instance } => format!("{instance} completes"),
        Notice::Terminated { instance, reason } => format!("{instance} ends: {reason}"),
        Notice::FailureRouted { .. }
        | Notice::TrackingDropped { .. }
        | Notice::Audited(_)
        | Notice::VersionUnreadable { .. } => {
            format!("{notice:?}")
        }
    }
}

/// A field of a flat JSON object.
pub(crate) fn number_in(body: &[u8], field: &str) -> u64 {
    let text = std::str::from_utf8(body).unwrap();
    let (_, rest) = text.split_once(&format!("\"{field}\":")).unwrap();
    rest.split([',', '}']).next().unwrap().trim().parse().unwrap()
}
