//! One attempt to deliver, as a transport sees it, and what can come of it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use fermata_language::{
    Document, Guarantee, Limits, Message, SendPort, TransportConfig, format_duration, shorten,
};
use jiff::{SignedDuration, Timestamp};

use super::ids::Id;
use super::packing::{self, Chunk};
use super::records::{self, CopyRef, MessageCopy, Provenance, Queued, failure::Detail};
use super::response::Response;
use crate::{PortId, Trace, Version};

/// What a fault keeps of a response's body, and what a reason quotes of it.
pub(super) const BODY_BYTES_KEPT: usize = 64 << 10;
const BODY_CHARS_QUOTED: usize = 200;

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

#[derive(Clone, Debug)]
pub enum Outcome {
    /// `detail` says where the message went, for the log.
    Delivered {
        detail: String,
        response: Option<Response>,
        answer: Answer,
    },
    Failed(Failure),
    /// No worker was there to make the attempt, so it does not count.
    Declined,
    /// From [`Delivery::address`].
    Addressed(Message),
}

/// What the partner has said, whether or not the port reads it as a message.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub(crate) status: Option<u16>,
    pub(crate) bytes: Bytes,
}

impl Outcome {
    /// For a transport whose partner says nothing.
    pub fn delivered(detail: impl Into<String>) -> Self {
        Self::Delivered { detail: detail.into(), response: None, answer: Answer::default() }
    }
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub reason: String,
    pub kind: FailureKind,
    /// The partner has asked for a pause of at least this long.
    pub retry_after: Option<SignedDuration>,
    status: Option<u16>,
    body: Option<String>,
    pub(crate) code: &'static str,
    details: Vec<Detail>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// Trying again would not help.
    Permanent,
    /// The message was not taken, and a retry may succeed.
    Transient,
    /// The message may or may not have been taken.
    Unknown,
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

impl Failure {
    pub fn new(kind: FailureKind, reason: impl ToString) -> Self {
        let reason = reason.to_string();
        let (code, details) = ("DeliveryFailed", Vec::new());
        Self { reason, kind, retry_after: None, status: None, body: None, code, details }
    }

    pub fn permanent(reason: impl ToString) -> Self {
        Self::new(FailureKind::Permanent, reason)
    }

    pub fn timed_out(timeout: SignedDuration) -> Self {
        Self::new(FailureKind::Unknown, format!("it took over {}", format_duration(timeout)))
    }

    /// Adds the status of the HTTP answer that led to this failure.
    #[must_use]
    pub fn with_status(self, status: Option<u16>) -> Self {
        Self { status, ..self }
    }

    #[must_use]
    pub fn with_body(self, body: &str) -> Self {
        Self { body: Some(body[..body.floor_char_boundary(BODY_BYTES_KEPT)].into()), ..self }
    }

    pub(crate) fn with_code(self, code: &'static str) -> Self {
        Self { code, ..self }
    }

    /// The fault `SoapFault`, which is not retried. `detail` is an XML element.
    pub fn soap_fault((code, subcode): (&str, &str), message: &str, detail: &str) -> Self {
        let field = |(name, text): (&str, &str)| Detail {
            name: name.into(),
            text: text[..text.floor_char_boundary(BODY_BYTES_KEPT)].into(),
            is_xml: (name == "detail").then_some(true),
        };
        let fields =
            [("code", code), ("subcode", subcode), ("message", message), ("detail", detail)];
        let (code, message) =
            (shorten(code, BODY_CHARS_QUOTED), shorten(message, BODY_CHARS_QUOTED));
        let failure = Self::permanent(format!("the answer was the fault {code}: {message}"));
        Self { code: "SoapFault", details: fields.map(field).into(), ..failure }
    }

    pub(crate) fn answer(&self) -> Answer {
        Answer { status: self.status, bytes: self.body.clone().unwrap_or_default().into() }
    }

    /// Tells apart the failures that call for different remedies, and says nothing of one message.
    fn group(&self) -> String {
        const WORDS_MAX: usize = 3;
        let fault = self.details.iter().find(|it| it.name == "code");
        match (fault, self.status, self.kind) {
            (Some(code), ..) => format!("fault {}", shorten(&code.text, BODY_CHARS_QUOTED)),
            (_, Some(status), _) => format!("answered {status}"),
            (.., FailureKind::Transient) => "did not get through".into(),
            (.., FailureKind::Unknown) => "no answer".into(),
            (.., FailureKind::Permanent) => {
                let is_plain = |word: &&str| word.chars().all(char::is_alphabetic);
                let clause = self.reason.split([':', ';', ',']).next().unwrap_or_default();
                let words = clause.split_whitespace().take_while(is_plain).take(WORDS_MAX);
                format!(
                    "for good: {}…",
                    shorten(&Vec::from_iter(words).join(" "), BODY_CHARS_QUOTED)
                )
            }
        }
    }

    pub(crate) fn record(&self, port: &PortId) -> records::Failure {
        records::Failure {
            r#type: self.code.into(),
            message: format!("port {port}: {}", self.reason),
            status: self.status.map(u32::from),
            body: self.body.clone(),
            details: self.details.clone(),
            kind: Some(self.group()),
        }
    }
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
