//! What goes between brackets: a list's index, or a map's key.

use super::budget::Budget;
use super::{EvalError, Outcome};
use crate::{Name, Value};

/// One item of a list, or one node of a selection.
pub(super) fn item(value: &Value, index: i64) -> Outcome {
    let position = usize::try_from(index).unwrap_or(usize::MAX);
    let (found, name, count) = match value {
        Value::List(list) => (list.get(position).cloned(), "the list", list.len()),
        Value::Nodes(nodes) if nodes.is_empty() => return Err(EvalError::no_node(nodes)),
        Value::Nodes(nodes) => (nodes.get(position).map(Value::Nodes), &*nodes.path, nodes.len()),
        _ => return Err(value.mismatch("a list")),
    };
    found.ok_or_else(|| {
        EvalError::absent(match count {
            0 => format!("{name} is empty"),
            _ => format!("{name} has no index {index}: its items are numbered 0 to {}", count - 1),
        })
    })
}

/// Keys are text, as in JSON, so `1` and `'1'` are the same key.
pub(super) fn map_key(key: &Value, budget: &mut Budget) -> Outcome<Name> {
    match key {
        Value::Decimal(decimal) => budget.text(&decimal.normalized().into()),
        Value::String(_) | Value::Text(..) | Value::Nodes(_) => budget.text(key),
        Value::Int(_) | Value::DocumentInt(_) | Value::Bool(_) => budget.text(key),
        _ => Err(key.mismatch("a string, number or bool, which a key must be")),
    }
}
