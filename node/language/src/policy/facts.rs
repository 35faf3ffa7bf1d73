//! Reads and changes facts by path.

use crate::document::Step;
use crate::expression::Outcome;
use crate::{EvalError, Limits, Map, Value};

pub(crate) type Path = Vec<Step>;

/// Whether the paths are equal, or one is a prefix of the other.
pub(super) fn overlaps(a: &[Step], b: &[Step]) -> bool {
    a.starts_with(b) || b.starts_with(a)
}

pub(super) fn get(facts: &Map, path: &[Step]) -> Option<Value> {
    path.iter().try_fold(Value::Map(facts.clone()), |value, step| child(&value, step))
}

fn child(value: &Value, step: &Step) -> Option<Value> {
    match (value, step) {
        (_, Step::Key(key)) => value.field(key).ok(),
        (Value::List(list), Step::Index(index)) => list.get(*index).cloned(),
        (Value::Nodes(nodes), Step::Index(index)) => nodes.get(*index).map(Value::Nodes),
        _ => None,
    }
}

/// Returns whether the path had a different value. Missing maps on the way to it are made.
pub(super) fn set(facts: &mut Map, path: &[Step], value: Value, limits: &Limits) -> Outcome<bool> {
    if get(facts, path).is_some_and(|old| is_same(&old, &value)) {
        return Ok(false);
    }
    let changed = with(Value::Map(facts.clone()), path, value)?;
    if changed.weight() > limits.value_bytes || changed.depth() > limits.nesting {
        return Err(EvalError::new("the facts would grow past the limits on a value"));
    }
    if let Value::Map(changed) = changed {
        *facts = changed;
    }
    Ok(true)
}

fn is_same(a: &Value, b: &Value) -> bool {
    match (a.to_decimal(), b.to_decimal()) {
        (Ok(a), Ok(b)) => a.normalized() == b.normalized(),
        _ => a == b,
    }
}

fn with(whole: Value, path: &[Step], value: Value) -> Outcome {
    let Some((step, rest)) = path.split_first() else { return Ok(value) };
    let part = with(child(&whole, step).unwrap_or(Value::Null), rest, value)?;
    match (whole, step) {
        (Value::Null, Step::Key(key)) => Ok(Map::from_iter([(key.clone(), part)]).into()),
        (Value::Map(mut map), Step::Key(key)) => {
            map.insert(key.clone(), part);
            Ok(map.into())
        }
        (Value::List(list), Step::Index(index)) if *index < list.len() => {
            Ok(list.with(*index, part).into())
        }
        (nodes @ Value::Nodes(_), Step::Index(_)) => with(nodes.items()?.into(), &path[..1], part),
        (Value::Nodes(nodes), Step::Key(key)) => {
            let mut map = element_as_map(&nodes)?.into_element();
            map.insert(key.clone(), part);
            Ok(map.into())
        }
        (Value::Message(_), _) => {
            Err(EvalError::new("a message never changes; give its `body` as the fact"))
        }
        (whole, Step::Key(key)) => Err(whole.mismatch(&format!("a map, in which to set {key}"))),
        (whole, Step::Index(index)) => {
            Err(whole.mismatch(&format!("a list with an index {index}")))
        }
    }
}

/// An element as a map of its attributes and children, whose values stay selections.
fn element_as_map(nodes: &crate::Nodes) -> Outcome<Map> {
    if nodes.is_empty() {
        return Ok(Map::default());
    }
    let Some((body, element)) = nodes.only_element() else {
        return Err(Value::Nodes(nodes.clone()).mismatch("one element"));
    };
    let document = body.document()?;
    let xml = document.xml()?;
    let mut map: Map = xml.own_values(element).collect();
    for name in xml.child_names(element) {
        if map.get(name).is_none() {
            map.insert(name.into(), Value::Nodes(nodes.select(name)?.0));
        }
    }
    Ok(map)
}
