//! The keys of the rows that a template makes, where they can be told without evaluating it.

use super::Template;
use super::tree::{Kind, MacroKind, Node, StepKind};
use crate::{List, Map, Name, Value};

impl Template {
    /// Its rows with null for every value, if it is a list of maps or one map, and all their keys
    /// are written out. A `map` macro counts as one row.
    pub(crate) fn row_outlines(&self) -> Option<List> {
        let rows = match self {
            Self::List(rows) => return rows.iter().map(Self::outline).collect(),
            Self::Expression(expression) => outlines(&expression.root),
            _ => None,
        };
        // A lone key may hold the rows, as in `{orders: […]}`.
        let is_row = |it: &Value| matches!(it, Value::Map(map) if map.len() > 1);
        rows.or_else(|| Some(List::from_iter([self.outline().filter(is_row)?])))
    }

    fn outline(&self) -> Option<Value> {
        match self {
            Self::Map(entries) => blank_row(entries.iter().map(|(key, _)| Some(key.clone()))),
            Self::Expression(expression) => outline(&expression.root),
            _ => None,
        }
    }
}

fn outlines(list: &Node) -> Option<List> {
    match &list.kind {
        Kind::List(rows) => rows.iter().map(outline).collect(),
        Kind::Path(_, steps) => match &steps.last()?.kind {
            StepKind::Macro(call) if call.kind == MacroKind::Map => {
                Some(List::from_iter([outline(&call.body)?]))
            }
            _ => None,
        },
        _ => None,
    }
}

fn outline(row: &Node) -> Option<Value> {
    let Kind::Map(entries) = &row.kind else { return None };
    blank_row(entries.iter().map(|(key, _)| match &key.kind {
        Kind::Constant(Value::String(key)) => Some(key.shared().clone()),
        _ => None,
    }))
}

fn blank_row(keys: impl Iterator<Item = Option<Name>>) -> Option<Value> {
    keys.map(|key| Some((key?, Value::Null))).collect::<Option<Map>>().map(Value::Map)
}
