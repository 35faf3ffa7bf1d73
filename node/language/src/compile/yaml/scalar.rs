//! The types of unquoted scalars, and the way back from a scalar's text to its source.

use std::ops::Range;

use crate::{Name, Value};

/// The value of an unquoted scalar in YAML 1.2's core schema, with two departures. A number with
/// a leading zero is text, since `042` is a code whose zero matters. `.inf` and `.nan` are text,
/// since every number here is exact.
pub(in crate::compile) fn resolve(text: &Name) -> Value {
    match &**text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => Value::Bool(true),
        "false" | "False" | "FALSE" => Value::Bool(false),
        other => number(other).unwrap_or_else(|| text.clone().into()),
    }
}

fn number(text: &str) -> Option<Value> {
    for (prefix, radix) in [("0x", 16), ("0o", 8)] {
        if let Some(digits) = text.strip_prefix(prefix).filter(|it| !it.starts_with(['+', '-'])) {
            return i64::from_str_radix(digits, radix).ok().map(Value::Int);
        }
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if matches!(unsigned.as_bytes(), [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::Decimal)).ok()
}

/// Finds `range` of a scalar's `text` in its `source`. Quoting and folding add characters and
/// change white space, but keep the rest in order; only a numeric escape defeats the search.
pub(super) fn align(text: &str, source: &str, range: &Range<usize>) -> Option<Range<usize>> {
    let quoted = source.len() > text.len() && source.starts_with(['"', '\'']);
    let mut unread = source.char_indices().skip(usize::from(quoted));
    let (mut start, mut end) = (None, 0);
    for (offset, character) in text.char_indices().filter(|(_, it)| !it.is_whitespace()) {
        if offset >= range.end && start.is_some() {
            break;
        }
        let (at, _) = unread.find(|&(_, written)| written == character)?;
        end = at + character.len_utf8();
        if offset >= range.start {
            start.get_or_insert(at);
        }
    }
    Some(start.unwrap_or(end)..end)
}
