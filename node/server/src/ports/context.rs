//! A request's context on its way from the node that has read it to a leader. All of it is text.

use fermata_language::{Map, Name, Value};

use crate::peer::ContextNode;
use crate::peer::context_node::Kind;

/// The nodes are in pre-order, so that no message nests deeply.
pub(crate) fn encode(key: &str, value: &Value, nodes: &mut Vec<ContextNode>) {
    let kind = match value {
        Value::Null => None,
        Value::List(items) => Some(Kind::List(items.len() as u32)),
        Value::Map(map) if map.is_caseless() => Some(Kind::Caseless(map.len() as u32)),
        Value::Map(map) => Some(Kind::Map(map.len() as u32)),
        _ => Some(Kind::Text(value.to_text().unwrap_or_default().to_string())),
    };
    nodes.push(ContextNode { key: key.into(), kind });
    match value {
        Value::List(items) => items.iter().for_each(|item| encode("", item, nodes)),
        Value::Map(map) => map.iter().for_each(|(key, value)| encode(key, value, nodes)),
        _ => {}
    }
}

pub(crate) fn decode(nodes: Vec<ContextNode>) -> Option<Map> {
    if let (_, Value::Map(context)) = next(&mut nodes.into_iter())? { Some(context) } else { None }
}

fn next(nodes: &mut std::vec::IntoIter<ContextNode>) -> Option<(Name, Value)> {
    let ContextNode { key, kind } = nodes.next()?;
    let mut entries = |count| (0..count).map_while(|_| next(nodes)).collect::<Vec<_>>();
    let value = match kind {
        None => Value::Null,
        Some(Kind::Text(text)) => Value::text(text),
        Some(Kind::List(count)) => Value::List(entries(count).into_iter().map(|it| it.1).collect()),
        Some(Kind::Map(count)) => Map::from_iter(entries(count)).into(),
        Some(Kind::Caseless(count)) => Map::from_iter(entries(count)).into_caseless().into(),
    };
    Some((key.into(), value))
}
