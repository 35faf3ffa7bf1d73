//! Trace contexts and spans.

use std::fmt;

use jiff::Timestamp;

use super::ids::Id;

/// One span of one trace. It is written as a W3C `traceparent`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, prost::Message)]
pub struct Trace {
    #[prost(message, required, tag = "1")]
    pub(crate) id: Id,
    #[prost(fixed64, required, tag = "2")]
    pub span: u64,
    #[prost(bool, required, tag = "3")]
    pub(crate) is_sampled: bool,
}

impl Trace {
    /// Parses a `traceparent`. As the standard asks, a malformed one is ignored, and a later
    /// version is read as far as it is known.
    pub fn parse(traceparent: &str) -> Option<Self> {
        let mut fields = traceparent.trim().split('-');
        let mut hex = |digits| {
            let is_hex = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
            let field = fields.next().filter(|it| it.len() == digits && it.bytes().all(is_hex))?;
            u128::from_str_radix(field, 16).ok()
        };
        let [version, id, span, flags] = [hex(2)?, hex(32)?, hex(16)?, hex(2)?];
        let is_valid = version != 0xFF && (version > 0 || fields.next().is_none());
        let trace = Self { id: Id::new(id), span: span as u64, is_sampled: flags & 1 == 1 };
        (is_valid && id != 0 && span != 0).then_some(trace)
    }

    pub fn id(self) -> u128 {
        self.id.bits()
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{:032x}-{:016x}-{:02x}", self.id(), self.span, u8::from(self.is_sampled))
    }
}

pub struct Span {
    pub context: Trace,
    pub parent: Option<u64>,
    pub name: String,
    pub kind: SpanKind,
    pub start: Timestamp,
    /// `None` if the span lasts until its batch commits.
    pub end: Option<Timestamp>,
    pub attributes: Vec<(&'static str, String)>,
    /// A related span in another trace.
    pub link: Option<Trace>,
    /// Why the work failed. Only the start of the text is sure to quote no body.
    pub failure: Option<String>,
}

#[derive(Clone, Copy)]
pub enum SpanKind {
    Arrival,
    Step,
    Attempt,
}
