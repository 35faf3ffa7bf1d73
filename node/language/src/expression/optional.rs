//! CEL's optional values. One exists only within a path: anywhere else it is its value, or null.

use super::evaluate::Evaluator;
use super::tree::{Kind, Node, Unwrap};
use super::{EvalError, Outcome};
use crate::Value;

pub(super) const UNWRAPS: [&str; 4] = ["orValue", "or", "hasValue", "value"];

/// What a path has come to.
pub(super) enum Found {
    Plain(Value),
    /// After `.?` or `[?…]`.
    Optional(Option<Value>),
}

impl Found {
    pub(super) fn optional(value: Value) -> Self {
        Self::Optional(
            Some(value).filter(|it| !matches!(it, Value::Nodes(nodes) if nodes.is_empty())),
        )
    }

    pub(super) fn or_null(self) -> Value {
        match self {
            Self::Plain(value) => value,
            Self::Optional(value) => value.unwrap_or(Value::Null),
        }
    }

    /// A plain null is absent too, since that is what a variable keeps of an absent value.
    fn present(self) -> Option<Value> {
        match self {
            Self::Plain(Value::Null) => None,
            Self::Plain(Value::Nodes(nodes)) if nodes.is_empty() => None,
            Self::Plain(value) => Some(value),
            Self::Optional(value) => value,
        }
    }
}

impl Evaluator<'_, '_> {
    pub(super) fn optional(&mut self, node: &Node) -> Outcome<Option<Value>> {
        let found = match &node.kind {
            Kind::Path(base, steps) => self.path(node.range.start, base, steps)?,
            _ => Found::Plain(self.evaluate(node)?),
        };
        Ok(found.present())
    }

    /// An item of a list or the value of a map's entry, unless it is left out.
    pub(super) fn member(&mut self, node: &Node) -> Outcome<Option<Value>> {
        match &node.kind {
            Kind::Maybe(inner) => self.optional(inner),
            _ => self.evaluate(node).map(Some),
        }
    }

    pub(super) fn unwrap(&mut self, found: Found, how: &Unwrap) -> Outcome<Found> {
        Ok(match (how, found.present()) {
            (Unwrap::HasValue, value) => Found::Plain(value.is_some().into()),
            (Unwrap::Or(other), None) => Found::Optional(self.optional(other)?),
            (Unwrap::Or(_), value) => Found::Optional(value),
            (_, Some(value)) => Found::Plain(value),
            (Unwrap::OrValue(default), None) => Found::Plain(self.evaluate(default)?),
            (Unwrap::Value, None) => {
                return Err(EvalError::absent(
                    "it has no value; give it one with orValue()".into(),
                ));
            }
        })
    }
}
