//! An instance's variables as operators see them. A value that is cut or left out is marked as
//! such.

use fermata_language::{Document, List, MessageId, Value};

use super::records;
use crate::Rejection;

/// A longer value is cut, and a larger body is left out.
const SHOWN_MAX: usize = 64 << 10;

#[derive(Clone, Debug, Default)]
pub struct VariableView {
    pub name: String,
    pub value: String,
    /// Empty once the instance has ended.
    pub type_name: &'static str,
    pub is_cut: bool,
    /// The size in bytes of a message's body, or roughly that of another value. 0 once the instance
    /// has ended.
    pub size: u64,
    /// The message's id, if the value is a message.
    pub message: Option<MessageId>,
    pub format: &'static str,
    /// The message's body, unless it is left out.
    pub body: Option<Document>,
}

/// A view without a message's body.
pub(crate) fn brief(name: &str, value: &Value, chars_max: usize) -> VariableView {
    let (shown, message) = (value.preview(chars_max), value.as_message());
    VariableView {
        name: name.into(),
        type_name: value.type_name(),
        is_cut: is_cut(&shown),
        value: shown,
        size: message.map_or(value.weight(), |it| it.body().size()) as u64,
        message: message.map(|it| it.id()),
        format: message.map_or("", |it| it.body().format().name()),
        body: None,
    }
}

/// Like [`shown`], but a message's body is not loaded.
pub(crate) fn without_body(name: &str, value: &Value) -> VariableView {
    brief(name, value, SHOWN_MAX)
}

/// A view that has a message's body, unless that is large.
pub(crate) fn shown(name: &str, value: &Value) -> VariableView {
    let body = value.as_message().map(|it| it.body()).filter(|it| it.size() <= SHOWN_MAX);
    VariableView { body: body.and_then(|it| it.document().ok()), ..without_body(name, value) }
}

/// A view of the whole value at any size, as JSON unless it is a message.
pub(crate) fn whole(name: &str, value: &Value) -> Result<VariableView, Rejection> {
    if let Some(message) = value.as_message() {
        return Ok(VariableView { body: Some(message.body().document()?), ..shown(name, value) });
    }
    // Only a list or a map is written as JSON.
    let listed = Value::List(List::from_iter([named(value)])).to_text()?;
    let json = &listed[1..listed.len() - 1];
    let (value, size, view) = (json.into(), json.len() as u64, brief(name, value, 0));
    Ok(VariableView { value, size, is_cut: false, ..view })
}

/// Replaces each message in a value with its type and id, which a repair can read back.
fn named(value: &Value) -> Value {
    match value {
        Value::Message(_) | Value::Bytes(_) => value.preview(usize::MAX).into(),
        Value::List(list) => Value::List(list.iter().map(named).collect()),
        Value::Map(map) => {
            Value::Map(map.iter().map(|(key, it)| (key.clone(), named(it))).collect())
        }
        other => other.clone(),
    }
}

/// All that is kept of a variable when its instance has ended.
pub(crate) fn ended(records::Variable { name, preview }: &records::Variable) -> VariableView {
    VariableView {
        name: name.clone(),
        value: preview.clone(),
        is_cut: is_cut(preview),
        message: preview.split_once(' ').and_then(|(_, id)| id.parse().ok()),
        ..VariableView::default()
    }
}

/// A string that was not cut ends with its quote, and never with the ellipsis.
fn is_cut(preview: &str) -> bool {
    preview.ends_with('…')
}

/// Whether `text` is what was shown of a value that had to be cut, or an edit of that.
pub(crate) fn is_from_cut(text: &str, value: &Value) -> bool {
    is_cut(text.trim_end_matches(['"', '\'', ']', '}', ' ', '\r', '\n']))
        && text.len() > SHOWN_MAX / 2
        && is_cut(&value.preview(SHOWN_MAX))
        && !value.to_text().is_ok_and(|it| is_cut(it.trim_end_matches(['"', ']', '}'])))
}
