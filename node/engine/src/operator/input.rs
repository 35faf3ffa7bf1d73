//! What an operator gives for a variable.

use bytes::Bytes;
use fermata_language::{Application, Document, Format, Limits, Value, read_value};

/// A variable's new value or, for a message, its body.
#[derive(Clone, Debug)]
pub enum Input {
    /// As an operator types it.
    Text(String),
    /// A file's contents.
    Bytes(Bytes),
    /// From a test's YAML.
    Value(Value),
}

impl Input {
    /// The input as a body of this type, in the encoding of `like`.
    pub(super) fn body(
        &self,
        like: &Document,
        application: &Application,
        type_name: &str,
        limits: &Limits,
    ) -> Result<Bytes, String> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.clone()),
            Self::Text(text) => like.encode(text),
            Self::Value(Value::String(text)) => like.encode(text),
            Self::Value(content) => match application.document(type_name, content, limits) {
                Ok(document) => Ok(document.bytes().clone()),
                Err(fault) => Err(fault.message),
            },
        }
    }

    /// The input as an operator would type it.
    pub(super) fn text(&self, limits: &Limits) -> Result<String, String> {
        Ok(match self {
            Self::Text(text) => text.clone(),
            Self::Bytes(bytes) => {
                let text = Document::stored(Format::Bytes, bytes.clone()).text();
                text.ok_or("it is not text")?.trim_end_matches(['\r', '\n']).into()
            }
            // The YAML needed quotes to make this a string, so keep them.
            Self::Value(string @ Value::String(text))
                if !text.starts_with(['[', '{', '"', '\''])
                    && !matches!(read_value(text, limits), Ok(Value::String(_))) =>
            {
                string.preview(usize::MAX)
            }
            Self::Value(value) => value.to_text().map_err(|it| it.to_string())?.to_string(),
        })
    }
}
