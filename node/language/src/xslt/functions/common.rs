//! EXSLT's `common`.

use super::{Function, function, text};
use crate::document::xpath::{Environment, Evaluator, Node as _, Outcome};
use crate::xslt::program::Site;
use crate::xslt::run::{Call, NodeSet, Value};

pub(super) const NODE_SET: Function = function("node-set", 1..=1, node_set);

pub(super) const FUNCTIONS: &[Function] = &[
    NODE_SET,
    function("object-type", 1..=1, |it, _| {
        text(match it.object(0)? {
            Value::Nodes(_) => "node-set",
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::Text(_) => "string",
            Value::Fragment(..) => "RTF",
        })
    }),
];

/// A single value becomes a text node.
fn node_set<'a>(call: &mut Call<'a, '_>, _: &'a Site) -> Outcome<Value<'a>> {
    let (value, run) = (call.object(0)?, &mut *call.environment);
    if let Value::Nodes(_) | Value::Fragment(..) = value {
        return run.nodes(value).map(Value::Nodes);
    }
    let text = run.text(&value)?;
    let root = run.fragment_root(&text)?;
    Ok(Value::Nodes(NodeSet::One(root.first_child().unwrap_or(root))))
}
