//! What an expression computes and a variable holds.
//!
//! A value never changes once it is shared, and cloning one is O(1). Its weight and depth are
//! known without walking it, so a limit can refuse a value before anything recurses over it.

mod body;
mod built_in_types;
mod convert;
mod decimal;
mod list;
mod map;
mod mark;
mod message;
mod nodes;
mod persistent;
mod preview;
mod string;
mod time;
mod timestamp;

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

pub use body::{Body, BodyDigest, BodyId, BodyStore};
pub use built_in_types::{ALERT, FAILED_MESSAGE};
pub(crate) use built_in_types::{BUILT_IN_TYPES, FAILURE_PROPERTIES};
pub use decimal::Decimal;
pub(crate) use decimal::Rounding;
pub use list::List;
pub use map::{Map, MapChanges};
pub use mark::DecimalMark;
pub use message::{CONTEXT_FIELDS, CallerId, Draft, Message, MessageId};
pub(crate) use nodes::local_name;
pub use nodes::{NodeItems, Nodes};
pub use string::Str;
pub(crate) use time::duration_from_nanoseconds;
pub use time::{format_duration, parse_duration};
pub use timestamp::OffsetDateTime;
pub(crate) use timestamp::end_of_day;

use crate::EvalError;

/// The [weight](Value::weight) of a value before its text or items are counted.
const BASE_WEIGHT: usize = 8;

/// A value. Rust's `==` asks whether two are written alike (1.0 is not 1.00); the language's
/// own `==` converts.
#[derive(Clone, Debug, derive_more::From)]
pub enum Value {
    Null,
    #[from]
    Bool(bool),
    #[from]
    Int(i64),
    /// An int that a document held, or that was computed from one. `/` keeps its remainder, so
    /// that it does not matter whether the sender wrote 7 or 7.0.
    DocumentInt(i64),
    #[from]
    Decimal(Decimal),
    #[from(&str, String, Arc<str>, Str)]
    String(Str),
    /// Text from a document that has no types of its own. It is a string, except that it converts
    /// beside a number, bool, timestamp or duration.
    Text(Str, DecimalMark),
    #[from]
    Bytes(Bytes),
    #[from(Timestamp, OffsetDateTime)]
    Timestamp(OffsetDateTime),
    #[from]
    Duration(SignedDuration),
    #[from]
    List(List),
    #[from]
    Map(Map),
    Nodes(Nodes),
    #[from]
    Message(Message),
}

impl Value {
    /// Text in which a number would have a decimal point.
    pub fn text(text: impl Into<Str>) -> Self {
        Self::Text(text.into(), DecimalMark::Point)
    }

    /// The timestamp that long after the Unix epoch, unless its year is outside -9999 to 9999.
    pub fn timestamp(since_epoch: SignedDuration, offset: Offset) -> Option<Self> {
        OffsetDateTime::from_unix(since_epoch, offset).map(Self::Timestamp)
    }

    /// What `type()` returns.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "bool",
            Self::Int(_) | Self::DocumentInt(_) => "int",
            Self::Decimal(_) => "decimal",
            Self::String(_) | Self::Text(..) => "string",
            Self::Bytes(_) => "bytes",
            Self::Timestamp(_) => "timestamp",
            Self::Duration(_) => "duration",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Nodes(_) => "nodes",
            Self::Message(_) => "message",
        }
    }

    /// About the bytes that storing it takes, without messages' bodies. A shared part counts each
    /// time it appears, since it is written and compared each time.
    pub fn weight(&self) -> usize {
        BASE_WEIGHT.saturating_add(match self {
            Self::Null | Self::Bool(_) | Self::Int(_) | Self::DocumentInt(_) => 0,
            Self::Timestamp(_) | Self::Duration(_) => 0,
            Self::Decimal(decimal) => decimal.as_str().len(),
            Self::String(text) | Self::Text(text, _) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::List(list) => list.size().weight,
            Self::Map(map) => map.size().weight,
            Self::Nodes(nodes) => nodes.weight(),
            Self::Message(message) => {
                let names = message.application().len() + message.type_name().len();
                let context = message.context().map_or(0, |it| it.size().weight);
                message.properties().size().weight.saturating_add(context + names + 32)
            }
        })
    }

    /// How many lists and maps lie within one another here: 0 for anything else.
    pub fn depth(&self) -> usize {
        match self {
            Self::List(list) => list.size().depth + 1,
            Self::Map(map) => map.size().depth + 1,
            _ => 0,
        }
    }

    /// An int or a decimal, and not text that spells one.
    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int(_) | Self::DocumentInt(_) | Self::Decimal(_))
    }

    pub(crate) fn as_int(&self) -> Option<i64> {
        if let Self::Int(int) | Self::DocumentInt(int) = self { Some(*int) } else { None }
    }

    pub fn as_message(&self) -> Option<&Message> {
        if let Self::Message(message) = self { Some(message) } else { None }
    }

    /// The body and the ordinal of the element, if it is a selection of exactly one.
    pub(crate) fn as_element(&self) -> Option<(&Body, u32)> {
        if let Self::Nodes(nodes) = self { nodes.only_element() } else { None }
    }

    /// What `.name` does.
    pub fn field(&self, name: &str) -> Result<Value, EvalError> {
        match self {
            Self::Map(map) if map.is_element() && map.get(name).is_none() => {
                let items = NodeItems::Attributes(Arc::default());
                Ok(Self::Nodes(Nodes { path: shorten(name, 60).as_ref().into(), items }))
            }
            Self::Map(map) => map.get(name).cloned().ok_or_else(|| EvalError::no_key(map, name)),
            Self::Nodes(nodes) => Ok(Self::Nodes(nodes.select(name)?.0)),
            Self::Message(message) => message_field(message, name),
            Self::Null => {
                Err(EvalError::absent(format!("null has no field `{}`", shorten(name, 60))))
            }
            Self::List(_) => Err(EvalError::new(format!(
                "a list has no field `{0}`; take one item with [0], or read every item's with \
                 .map(item, item.{0})",
                shorten(name, 60)
            ))),
            _ => Err(EvalError::new(format!(
                "{} has no field `{}`",
                self.describe(),
                shorten(name, 60)
            ))),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) | (Self::DocumentInt(a), Self::DocumentInt(b)) => a == b,
            (Self::Decimal(a), Self::Decimal(b)) => a.as_str() == b.as_str(),
            (Self::String(a), Self::String(b)) => a == b,
            (Self::Text(a, ours), Self::Text(b, theirs)) => (a, ours) == (b, theirs),
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::Timestamp(a), Self::Timestamp(b)) => (a, a.offset) == (b, b.offset),
            (Self::Duration(a), Self::Duration(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            (Self::Nodes(a), Self::Nodes(b)) => a == b,
            (Self::Message(a), Self::Message(b)) => a.id() == b.id(),
            _ => false,
        }
    }
}

fn message_field(message: &Message, name: &str) -> Result<Value, EvalError> {
    match name {
        "id" => Ok(message.id().to_string().into()),
        "type" => Ok(message.type_name().clone().into()),
        "application" => Ok(message.application().clone().into()),
        "properties" => Ok(message.properties().clone().into()),
        "body" => message.body().value(),
        _ if CONTEXT_FIELDS.contains(&name) => {
            let found = message.context().and_then(|context| context.get(name)).cloned();
            found.ok_or_else(|| EvalError::absent(format!("this message did not come by {name}")))
        }
        _ => Err(EvalError::new(format!(
            "a message has only id, type, application, properties, body, http and soap; did you \
             mean `.{}.{}`?",
            if message.properties().get(name).is_some() { "properties" } else { "body" },
            shorten(name, 60)
        ))),
    }
}

/// The total weight and the greatest depth of the contents of a list or map.
#[derive(Clone, Copy, Default)]
struct Size {
    weight: usize,
    depth: usize,
}

impl Size {
    fn of(value: &Value) -> Self {
        Self { weight: value.weight(), depth: value.depth() }
    }

    fn and(self, other: Self) -> Self {
        Self {
            weight: self.weight.saturating_add(other.weight),
            depth: self.depth.max(other.depth),
        }
    }
}

/// At most `max_chars` characters of `text`, then "…" if it had more.
pub fn shorten(text: &str, max_chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}
