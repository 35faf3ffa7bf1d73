//! One attempt to deliver, as a transport sees it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use fermata_language::{Document, Guarantee, Limits, Message, SendPort, TransportConfig};
use jiff::Timestamp;

use super::ids::Id;
use super::outcome::{BODY_CHARS_QUOTED, Failure, FailureKind, Outcome, Response};
use super::packing::{self, Chunk};
use super::records::{CopyRef, MessageCopy, Provenance, Queued};
use crate::{PortId, Trace, Version};

/// One attempt to hand a message to a send port's transport.
pub struct Delivery {
    pub id: DeliveryId,
    /// The message before the port's map. Its body is loaded, so it can be read on any thread.
    pub(crate) message: Message,
    /// The version that defines the port.
    pub version: Arc<Version>,
    /// What an earlier attempt gave to [`Engine::mark_staged`](crate::Engine::mark_staged).
    pub staged: Option<String>,
    /// An operator has resumed the delivery, knowing that the staged file may have arrived.
    pub was_in_doubt: bool,
    /// An instance waits for it, and gets a fault if it fails.
    pub is_awaited: bool,
    /// Counts from 1.
    pub attempt: u32,
    /// At an ordered port, a number that grows from each message of a key to the next.
    pub sequence: Option<u64>,
    /// The trace context to pass to the partner.
    pub trace: Option<Trace>,
    /// The lost period in which this delivery may already have been made, after a restore or a
    /// recovery.
    pub lost_time: Option<RangeInclusive<Timestamp>>,
    /// What the port's maps and stages have made of the body, for
    /// [`Engine::record_sent`](crate::Engine::record_sent). [`Self::set_sent`] sets it.
    pub sent: Option<Document>,
    pub(crate) key: Id,
    pub(crate) provenance: Provenance,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeliveryId {
    pub(crate) queue: QueueId,
    pub(crate) message: Id,
    pub(crate) copy: Id,
}

impl DeliveryId {
    pub fn port(&self) -> &PortId {
        &self.queue.port
    }

    pub fn is_on_backup(&self) -> bool {
        self.queue.is_backup
    }

    /// Names the delivery for [`Engine::staged`](crate::Engine::staged).
    pub fn token(&self) -> String {
        format!("{}-{}", self.message.text(), self.copy.text())
    }

    pub(crate) fn reference(&self) -> CopyRef {
        CopyRef { message: self.message, copy: self.copy }
    }
}

impl Delivery {
    pub fn port(&self) -> &SendPort {
        &self.version.application.send_ports[&self.id.port().port]
    }

    pub fn transport(&self) -> &TransportConfig {
        self.port().transport(self.id.is_on_backup())
    }

    /// The same across retries, crashes, `resume` and restores, and never used for another delivery.
    pub fn idempotency_key(&self) -> String {
        self.key.text()
    }

    /// The body's size in bytes, before the port's map.
    pub fn size(&self) -> usize {
        self.message.body().size()
    }

    /// What is to be sent: the message, through the port's maps.
    pub fn outgoing(&self, limits: &Limits) -> Result<Message, Failure> {
        if self.provenance.enveloped.is_some() {
            return Ok(self.message.clone());
        }
        let mapped = self.version.application.map_at_port(&self.port().maps, &self.message, limits);
        mapped.map_err(|fault| Failure::permanent(fault.message))
    }

    /// Notes what the port's maps and stages have made. Its time grows with that, so call it where
    /// those have run.
    pub fn set_sent(&mut self, message: &Message) {
        self.sent = message.document_to_send().ok().inspect(|it| _ = packing::packed(it));
    }

    /// What to write ahead of settling the attempt with this outcome.
    pub fn chunks(&self, outcome: &Outcome) -> Vec<Chunk> {
        let Outcome::Delivered { response, .. } = outcome else { return Vec::new() };
        let response = match response {
            Some(Response::Read(draft)) => packing::packed_body(&draft.body),
            _ => None,
        };
        Chunk::ahead(response, self.sent.as_ref().and_then(packing::packed).cloned())
    }

    /// Whether this attempt sends nothing, and ends with the outcome of [`Self::address`]. The
    /// interchange that its set then goes into is a delivery of its own.
    pub fn awaits_envelope(&self) -> bool {
        self.provenance.awaits_envelope(self.port())
    }

    pub fn address(&self, limits: &Limits) -> Outcome {
        let addressed = self.outgoing(limits).and_then(|message| match &self.port().envelope {
            Some(envelope) if self.provenance.lacks_address() => self
                .version
                .application
                .address(envelope, &message, limits)
                .map_err(Failure::permanent),
            _ => Ok(message),
        });
        addressed.map_or_else(Outcome::Failed, Outcome::Addressed)
    }

    /// The failure for an answer whose status is not a success.
    pub fn refused(&self, status: u16, body: &str) -> Failure {
        let retry = &self.transport().retry;
        // A gateway says 502 or 504 when it has passed the request on and heard nothing back. A
        // server may have done the work before it redirects or fails, unless the port lists that.
        let may_be_done = match status {
            502 | 504 => true,
            501 | 503 | 505 => false,
            302 | 303 | 500.. => retry.statuses.as_ref().is_none_or(|it| !it.contains(&status)),
            _ => false,
        };
        let kind = match status {
            _ if may_be_done && must_not_repeat(self.port(), self.id.is_on_backup()) => {
                FailureKind::Unknown
            }
            _ if retry.covers_status(status) => FailureKind::Transient,
            _ => FailureKind::Permanent,
        };
        let words = body.split_whitespace().flat_map(|word| [" ", word]);
        let quote: String = words.flat_map(str::chars).take(BODY_CHARS_QUOTED).collect();
        let reason =
            format!("the answer was {status}{}{quote}", if quote.is_empty() { "" } else { ":" });
        Failure::new(kind, reason).with_status(Some(status)).with_body(body)
    }
}

/// Whether a second attempt, after one whose outcome is unknown, could break `at_most_once`.
pub(crate) fn must_not_repeat(port: &SendPort, is_backup: bool) -> bool {
    port.is_at_most_once && port.transport(is_backup).endpoint.guarantee == Guarantee::AtLeastOnce
}

/// Names a queue. A send port has one for its transport, and one for its backup.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct QueueId {
    pub(crate) port: PortId,
    pub(crate) is_backup: bool,
}

impl QueueId {
    pub(crate) fn of(copy: &MessageCopy, queued: &Queued) -> Self {
        Self {
            port: PortId::new(copy.owner.as_str(), queued.port.as_str()),
            is_backup: queued.is_on_backup,
        }
    }
}
