//! What goes wrong in reading or evaluating an expression.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::allowance::OutOfAllowance;
use crate::value::shorten;
use crate::{Map, Name, Nodes, Value, did_you_mean};

/// A mistake that shows without running anything.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    /// Bytes of the text that was parsed.
    pub range: Range<usize>,
    pub message: String,
    pub help: Option<String>,
}

impl SyntaxError {
    pub(super) fn new(range: Range<usize>, message: impl Into<String>) -> Self {
        Self { range, message: message.into(), help: None }
    }

    pub(super) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

/// The result of evaluating an expression or a part of one.
pub(crate) type Outcome<T = Value> = Result<T, EvalError>;

/// Why an expression has no value.
#[derive(Clone, Debug)]
pub struct EvalError(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: Kind,
    message: String,
    /// The innermost piece of source that failed.
    place: Option<(Arc<str>, Range<usize>)>,
    searched: Option<Searched>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Absent,
    /// It read a key of a whole body that has no keys, such as one of text.
    OtherShape,
    Limit,
    Other,
}

/// Where something was missing. Filters and `has` drop most such errors unread, so the search for
/// a suggestion waits until one is shown.
#[derive(Clone, Debug)]
enum Searched {
    Map(Map, Name),
    Nodes(Nodes),
}

impl EvalError {
    pub fn new(message: impl Into<String>) -> Self {
        Self::of(Kind::Other, message.into(), None)
    }

    pub fn absent(message: String) -> Self {
        Self::of(Kind::Absent, message, None)
    }

    /// Whether it read a variable, key, element, attribute or index that is not there, or used null
    /// where a value is needed.
    pub fn is_absent(&self) -> bool {
        self.0.kind == Kind::Absent
    }

    /// Whether a filter or a `when` with this error counts as false, and not as a fault.
    pub fn is_no_match(&self) -> bool {
        matches!(self.0.kind, Kind::Absent | Kind::OtherShape)
    }

    pub(super) fn other_shape_if(mut self, is_other: bool) -> Self {
        if is_other && self.0.kind == Kind::Other {
            self.0.kind = Kind::OtherShape;
        }
        self
    }

    pub(crate) fn no_key(map: &Map, key: &str) -> Self {
        let key = shorten(key, 60);
        let searched = Searched::Map(map.clone(), key.as_ref().into());
        Self::of(Kind::Absent, format!("there is no key {key:?}"), Some(searched))
    }

    pub(crate) fn no_node(nodes: &Nodes) -> Self {
        let message = format!("the document has no {}", nodes.path);
        Self::of(Kind::Absent, message, Some(Searched::Nodes(nodes.clone())))
    }

    pub(crate) fn absent_if(mut self, absent: bool) -> Self {
        if absent {
            self.0.kind = Kind::Absent;
        }
        self
    }

    /// An error that ends the evaluation, even beside a `||` that is true.
    pub(super) fn limit(message: String) -> Self {
        Self::of(Kind::Limit, message, None)
    }

    /// Whether the step that has just been tried found nothing, as opposed to one of its arguments.
    pub(super) fn is_own_absence(&self) -> bool {
        self.is_no_match() && self.0.place.is_none()
    }

    pub(super) fn is_limit(&self) -> bool {
        self.0.kind == Kind::Limit
    }

    pub(super) fn at(mut self, source: &Arc<str>, range: Range<usize>) -> Self {
        self.0.place.get_or_insert_with(|| (source.clone(), range));
        self
    }

    fn of(kind: Kind, message: String, searched: Option<Searched>) -> Self {
        Self(Box::new(Details { kind, message, place: None, searched }))
    }
}

impl Searched {
    fn advice(&self) -> String {
        match self {
            Self::Map(map, key) => did_you_mean(key, map.iter().take(1000).map(|(key, _)| &**key))
                .map(|key| format!("did you mean {key:?}?")),
            Self::Nodes(nodes) => nodes.advice(),
        }
        .unwrap_or_else(|| "if it is optional, test it with has()".to_owned())
    }
}

impl fmt::Display for EvalError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((source, range)) = &self.0.place {
            let piece = shorten(&source[range.clone()], 120);
            write!(formatter, "in `{}`: ", piece.replace(['\r', '\n'], " "))?;
        }
        formatter.write_str(&self.0.message)?;
        match &self.0.searched {
            Some(searched) => write!(formatter, "; {}", searched.advice()),
            None => Ok(()),
        }
    }
}

impl std::error::Error for EvalError {}

impl From<OutOfAllowance> for EvalError {
    fn from(error: OutOfAllowance) -> Self {
        Self::limit(error.to_string())
    }
}
