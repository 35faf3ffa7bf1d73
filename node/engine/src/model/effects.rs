//! What the engine asks its host to do once a batch has committed.

use std::sync::Arc;

use bytes::Bytes;
use fermata_language::{Format, MessageId, Name};
use jiff::Timestamp;

use super::{records, time};
use crate::{Catalog, Computation, Delivery, InstanceId, PortId, Span};

pub enum Effect {
    /// Make one attempt, and report it with [`Engine::settle`](crate::Engine::settle).
    Deliver(Delivery),
    /// Remove what an attempt had prepared at this place, for a delivery that is no longer wanted.
    Unstage(String),
    /// Tell whoever waits for the reply to this message.
    Reply(MessageId, Reply),
    /// The deployed applications, or the ports that are stopped, have changed.
    Catalog(Arc<Catalog>),
    /// Send the shipment to its partition until that answers, and report the answer with
    /// [`Engine::confirm`](crate::Engine::confirm).
    Ship(Shipment),
    /// Run it on another thread, and report the result with
    /// [`Engine::computed`](crate::Engine::computed).
    Compute(InstanceId, Computation),
    Notice(Notice),
    Span(Box<Span>),
}

/// What became of a message or an instance, for the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    Received {
        message: MessageId,
        type_name: Name,
        port: PortId,
        file: Option<Name>,
    },
    Started {
        instance: InstanceId,
        application: Name,
        orchestration: Name,
    },
    Consumed {
        instance: InstanceId,
        message: MessageId,
    },
    Delivered {
        message: MessageId,
        port: PortId,
        detail: String,
    },
    DeliveryRetried {
        message: MessageId,
        port: PortId,
        failures: u32,
        reason: String,
    },
    FailureRouted {
        message: MessageId,
        routed_as: MessageId,
        reason: String,
    },
    Discarded {
        message: MessageId,
        reason: String,
    },
    MessageSuspended {
        message: MessageId,
        file: Option<Name>,
        reason: String,
    },
    Logged {
        instance: InstanceId,
        text: String,
    },
    InstanceSuspended {
        instance: InstanceId,
        reason: String,
    },
    Completed {
        instance: InstanceId,
    },
    Terminated {
        instance: InstanceId,
        reason: String,
    },
    Audited(AuditEntry),
    /// What was tracked up to this time has been dropped early, for want of disk.
    TrackingDropped {
        until: Timestamp,
    },
    /// A stored version does not compile, so its instances cannot run.
    VersionUnreadable {
        application: Name,
        version: u32,
        reason: String,
    },
}

/// What a two-way caller is told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Answered {
        status: u16,
        headers: Vec<(String, String)>,
        format: Format,
        body: Bytes,
    },
    /// The instance or delivery that should reply has been suspended or has ended. The text says
    /// which.
    Stalled(String),
}

/// Signals for [`Engine::receive`](crate::Engine::receive) in another partition.
#[derive(Clone, Debug)]
pub struct Shipment {
    pub to: u32,
    pub signals: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuditEntry {
    pub at: Timestamp,
    /// The operator's name. Empty if the node has no tokens.
    pub by: String,
    pub action: String,
    pub application: String,
    pub subject: String,
}

impl From<records::AuditEntry> for AuditEntry {
    fn from(stored: records::AuditEntry) -> Self {
        let records::AuditEntry { at, by, action, application, subject } = stored;
        Self { at: time::timestamp(at), by, action, application, subject }
    }
}
