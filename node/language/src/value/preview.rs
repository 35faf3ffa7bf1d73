//! Short views of values for errors, history and operators. None of them loads a document.

use std::fmt::{self, Write};

use super::{NodeItems, Nodes, Value, format_duration};

impl Value {
    /// JSON-like text of at most `max_chars` characters and a closing "…", made in about that time.
    pub fn preview(&self, max_chars: usize) -> String {
        let mut preview = Preview { text: String::new(), room: max_chars };
        if preview.value(self).is_err() {
            preview.text.push('…');
        }
        preview.text
    }

    /// Its type and contents, as a phrase: `the string "abc"`.
    pub(crate) fn describe(&self) -> String {
        let kind = match self {
            Self::Null => return "null".to_owned(),
            Self::Text(..) => "text",
            Self::Nodes(_) => "selection",
            _ => self.type_name(),
        };
        format!("the {kind} {}", self.preview(60))
    }
}

/// A writer that fails when it is full, which stops the walk.
struct Preview {
    text: String,
    room: usize,
}

impl Write for Preview {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            self.room = self.room.checked_sub(1).ok_or(fmt::Error)?;
            self.text.push(character);
        }
        Ok(())
    }
}

impl Preview {
    fn value(&mut self, value: &Value) -> fmt::Result {
        match value {
            Value::Null => self.write_str("null"),
            Value::Bool(bool) => write!(self, "{bool}"),
            Value::Int(int) | Value::DocumentInt(int) => write!(self, "{int}"),
            Value::Decimal(decimal) => write!(self, "{decimal}"),
            Value::String(text) | Value::Text(text, _) => self.quoted(text),
            Value::Bytes(bytes) => {
                write!(self, "b\"{}\"", bytes[..bytes.len().min(self.room)].escape_ascii())
            }
            Value::Timestamp(timestamp) => write!(self, "{timestamp}"),
            Value::Duration(duration) => self.write_str(&format_duration(*duration)),
            Value::List(list) => self.each("[", list.iter(), "]", Self::value),
            Value::Map(map) => self.each("{", map.iter(), "}", |preview, (key, value)| {
                preview.quoted(key)?;
                preview.write_str(": ")?;
                preview.value(value)
            }),
            Value::Nodes(nodes) => self.nodes(nodes),
            Value::Message(message) => write!(self, "{} {}", message.type_name(), message.id()),
        }
    }

    fn nodes(&mut self, nodes: &Nodes) -> fmt::Result {
        match (&nodes.items, nodes.len()) {
            (NodeItems::Attributes(values), 1) => self.quoted(&values[0]),
            (_, 1) => write!(self, "<{}>", nodes.path),
            (_, count) => write!(self, "<{}: {count} nodes>", nodes.path),
        }
    }

    /// As JSON, with an escape for whatever cannot be seen.
    fn quoted(&mut self, text: &str) -> fmt::Result {
        self.write_str("\"")?;
        for character in text.chars() {
            match (character, character.escape_debug()) {
                ('\'', _) => self.write_char(character)?,
                ('"' | '\\' | '\n' | '\r' | '\t', escape) => write!(self, "{escape}")?,
                (_, escape) if escape.len() == 1 => self.write_char(character)?,
                _ => (character.encode_utf16(&mut [0; 2]).iter())
                    .try_for_each(|unit| write!(self, "\\u{unit:04x}"))?,
            }
        }
        self.write_str("\"")
    }

    fn each<T>(
        &mut self,
        open: &str,
        items: impl Iterator<Item = T>,
        close: &str,
        write: impl Fn(&mut Self, T) -> fmt::Result,
    ) -> fmt::Result {
        self.write_str(open)?;
        for (index, item) in items.enumerate() {
            self.write_str(if index == 0 { "" } else { ", " })?;
            write(self, item)?;
        }
        self.write_str(close)
    }
}
