//! What can come of an attempt to deliver.

use bytes::Bytes;
use fermata_language::{Draft, Message, format_duration, shorten};
use jiff::SignedDuration;

use super::records::{self, failure::Detail};
use crate::PortId;

/// What a fault keeps of a response's body, and what a reason quotes of it.
pub(super) const BODY_BYTES_KEPT: usize = 64 << 10;
pub(super) const BODY_CHARS_QUOTED: usize = 200;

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
    /// From [`Delivery::address`](crate::Delivery::address).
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

/// The response at a port that has a `reply`.
#[derive(Clone, Debug)]
pub enum Response {
    Read(Draft),
    /// An HTTP success with no body. It makes a message only if the reply's type is text or bytes.
    Empty {
        status: u16,
        draft: Option<Draft>,
    },
    Unreadable(Unreadable),
}

/// A response that is not of the port's `reply` type.
#[derive(Clone, Debug)]
pub struct Unreadable {
    pub(crate) bytes: Bytes,
    pub(crate) reason: String,
    pub(super) status: Option<u16>,
    /// The start of the response, without secrets.
    pub(super) text: String,
}

impl Response {
    /// The response for a `request` that assigns it to a variable, or else that step's fault.
    pub(crate) fn kept(response: Option<Self>) -> Result<Draft, Failure> {
        let failure = match response {
            Some(Self::Read(draft) | Self::Empty { draft: Some(draft), .. }) => return Ok(draft),
            Some(Self::Empty { status, .. }) => Failure::permanent(format!(
                "the request was delivered, but the answer {status} has no body to keep; catch \
                 InvalidMessage and test its `status`, or leave out `as`"
            ))
            .with_status(Some(status))
            .with_body(""),
            Some(Self::Unreadable(Unreadable { reason, status, text, .. })) => {
                Failure::permanent(format!("cannot read the response: {reason}"))
                    .with_status(status)
                    .with_body(&text)
            }
            None => Failure::permanent("the request was delivered, but there was no response"),
        };
        Err(failure.with_code("InvalidMessage"))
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
