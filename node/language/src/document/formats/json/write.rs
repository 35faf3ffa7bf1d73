//! From values to compact JSON text.

use std::io::Write;

use crate::document::output::{Output, text_of};
use crate::document::{WriteError, Xml};
use crate::{EvalError, Limits, NodeItems, Nodes, Value};

/// `value` as the body of a message.
pub(super) fn write(value: &Value, limits: &Limits) -> Result<Vec<u8>, WriteError> {
    Writer::run(value, limits.message_bytes, limits.nesting)
}

/// `value` as a string within an expression.
pub(crate) fn to_json(value: &Value, limits: &Limits) -> Result<String, EvalError> {
    match Writer::run(value, limits.value_bytes, limits.nesting) {
        Ok(utf8) => Ok(String::from_utf8(utf8).expect("only text is written")),
        Err(WriteError::Value(error)) => Err(error),
        Err(WriteError::Document(message)) => Err(EvalError::new(message)),
    }
}

struct Writer {
    out: Output,
    depth: usize,
    nesting: usize,
}

impl Writer {
    fn run(value: &Value, bytes: usize, nesting: usize) -> Result<Vec<u8>, WriteError> {
        let mut writer = Self { out: Output::new(bytes), depth: 0, nesting };
        writer.value(value)?;
        Ok(writer.out.utf8)
    }

    fn value(&mut self, value: &Value) -> Result<(), WriteError> {
        match value {
            Value::Null => self.out.push("null"),
            Value::Bool(value) => self.out.push(if *value { "true" } else { "false" }),
            Value::Int(value) | Value::DocumentInt(value) => {
                write!(self.out, "{value}").map_err(too_large)
            }
            Value::Decimal(value) => self.out.push(value.as_str()),
            Value::String(text) => self.string(text),
            Value::Text(..) | Value::Bytes(_) | Value::Timestamp(_) | Value::Duration(_) => {
                self.string(&text_of(value)?)
            }
            Value::List(list) => self.enclose("[", "]", list.iter(), |w, item| w.value(item)),
            Value::Map(map) => self.enclose("{", "}", map.iter(), |w, (key, value)| {
                w.string(key)?;
                w.out.push(":")?;
                w.value(value)
            }),
            Value::Nodes(nodes) => self.selection(nodes, value),
            Value::Message(message) => self.value(&message.body().content()?),
        }
    }

    fn selection(&mut self, nodes: &Nodes, value: &Value) -> Result<(), WriteError> {
        match &nodes.items {
            NodeItems::Elements { body, ordinals } if !ordinals.is_empty() => {
                let document = body.document()?;
                let xml = document.xml()?;
                let element = |w: &mut Self, &element: &u32| w.element(xml, element);
                match &**ordinals {
                    [only] => element(self, only),
                    several => self.enclose("[", "]", several, element),
                }
            }
            NodeItems::Attributes(texts) if texts.len() > 1 => {
                self.enclose("[", "]", texts.iter(), |w, text| w.string(text))
            }
            _ => self.value(&value.single()?),
        }
    }

    fn element(&mut self, xml: &Xml, element: u32) -> Result<(), WriteError> {
        if xml.is_leaf(element) {
            self.string(&xml.text(element))
        } else {
            self.value(&xml.structure(element))
        }
    }

    fn enclose<T>(
        &mut self,
        open: &str,
        close: &str,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Result<(), WriteError>,
    ) -> Result<(), WriteError> {
        if self.depth == self.nesting {
            let message = format!("the nesting is deeper than the limit of {}", self.nesting);
            return Err(WriteError::Document(message));
        }
        self.depth += 1;
        self.out.push(open)?;
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.out.push(",")?;
            }
            write(self, item)?;
        }
        self.depth -= 1;
        self.out.push(close)
    }

    fn string(&mut self, text: &str) -> Result<(), WriteError> {
        serde_json::to_writer(&mut self.out, text).map_err(|error| too_large(error.into()))
    }
}

/// Writing to an [`Output`] fails only at its size limit, and the error already says so.
fn too_large(error: std::io::Error) -> WriteError {
    WriteError::Document(error.to_string())
}
