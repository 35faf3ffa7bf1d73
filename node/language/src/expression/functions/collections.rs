//! Lists, selections and maps.

use super::{Call, Function, Outcome, count, function};
use crate::expression::subscripts::{item, map_key};
use crate::expression::{arithmetic, compare};
use crate::{EvalError, List, Map, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("size", 1..=1, "size(x)", |call| size(call).map(count)),
    function("first", 1..=1, "list.first()", |call| item(&call.arguments[0], 0)),
    function("last", 1..=1, "list.last()", |call| item(&call.arguments[0], size(call)? as i64 - 1)),
    function("slice", 2..=3, "list.slice(start, end)", slice),
    function("flatten", 1..=2, "list.flatten()", flatten),
    function("reverse", 1..=1, "list.reverse()", reverse),
    function("range", 1..=2, "range(end) or range(start, end)", range),
    function("distinct", 1..=1, "list.distinct()", |call| {
        compare::distinct(&call.list(0)?, call.budget).map(Value::List)
    }),
    function("sort", 1..=1, "list.sort()", |call| {
        let list = call.list(0)?;
        compare::sorted(&list, &list, call.budget).map(Value::List)
    }),
    function("keys", 1..=1, "map.keys()", |call| {
        call.new_list(map(&call.arguments[0])?.iter().map(|(key, _)| key.clone().into()))
    }),
    function("values", 1..=1, "map.values()", |call| {
        call.new_list(map(&call.arguments[0])?.iter().map(|(_, value)| value.clone()))
    }),
    function("merge", 2..=2, "map.merge(other)", |call| {
        arithmetic::merge(&map(&call.arguments[0])?, &map(&call.arguments[1])?, call.budget)
    }),
    function("without", 2..=2, "map.without(key)", without),
];

fn map(value: &Value) -> Outcome<Map> {
    match value {
        Value::Map(map) => Ok(map.clone()),
        _ => Err(value.mismatch("a map")),
    }
}

fn size(call: &mut Call) -> Outcome<usize> {
    match &call.arguments[0] {
        Value::List(list) => Ok(list.len()),
        Value::Map(map) => Ok(map.len()),
        Value::Nodes(nodes) => Ok(nodes.len()),
        Value::Bytes(bytes) => Ok(bytes.len()),
        Value::String(text) | Value::Text(text, _) => {
            call.budget.scan(text.uncounted_bytes()).map(|()| text.char_count())
        }
        other => Err(other.mismatch("a string, bytes, list or map, so it has no size")),
    }
}

fn slice(call: &mut Call) -> Outcome {
    let list = call.list(0)?;
    let length = list.len() as i64;
    let (start, end) = (call.int(1)?, call.optional(2, Call::int)?.unwrap_or(length));
    if start < 0 || start > end || end > length {
        return Err(EvalError::new(format!(
            "{start} to {end} is out of range for a list of {length} items"
        )));
    }
    let kept = start as usize..end as usize;
    call.budget.allocate_items(kept.len().min(64 + list.len() - kept.len()))?;
    Ok(list.slice(kept).into())
}

fn flatten(call: &mut Call) -> Outcome {
    fn spread(list: &List, levels: i64, into: &mut Vec<Value>, call: &mut Call) -> Outcome<()> {
        call.budget.allocate_items(list.len())?;
        for item in list.iter() {
            match item {
                Value::List(_) | Value::Nodes(_) if levels > 0 => {
                    let levels = if let Value::List(_) = item { levels - 1 } else { 0 };
                    spread(&call.budget.items(item)?, levels, into, call)?;
                }
                _ => into.push(item.clone()),
            }
        }
        Ok(())
    }
    let levels = call.optional(1, Call::int)?.unwrap_or(1);
    if levels < 0 {
        return Err(Value::Int(levels).mismatch("a number of levels"));
    }
    let mut items = Vec::new();
    spread(&call.list(0)?, levels, &mut items, call)?;
    call.budget.admit(items.into_iter().collect::<List>())
}

fn reverse(call: &mut Call) -> Outcome {
    if let Value::String(text) | Value::Text(text, _) = &call.arguments[0] {
        call.budget.allocate(text.len())?;
        return Ok(text.chars().rev().collect::<String>().into());
    }
    let list = call.list(0)?;
    call.new_list(list.iter().rev().cloned())
}

fn range(call: &mut Call) -> Outcome {
    let (start, end) = match (call.int(0)?, call.optional(1, Call::int)?) {
        (start, Some(end)) => (start, end),
        (end, None) => (0, end),
    };
    let length = usize::try_from(end.saturating_sub(start)).unwrap_or(0);
    call.new_list((0..length).map(|offset| Value::Int(start + offset as i64)))
}

fn without(call: &mut Call) -> Outcome {
    let mut map = call.budget.changeable(&map(&call.arguments[0])?, 1)?;
    map.remove(&map_key(&call.arguments[1], call.budget)?);
    Ok(map.into())
}
