//! Documents: the exact bytes of a message's body, and what they mean.
//!
//! Invariants: a document's bytes never change, and an edit makes a new document that differs only
//! where it was edited. Nothing that has been read nests deeper than [`Limits::NESTING_MAX`].

mod encoding;
mod error;
mod json;
mod output;
mod path;
mod xml;

use std::fmt;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use indexmap::IndexMap;

use self::encoding::Decoded;
pub use self::error::DocumentError;
pub(crate) use self::error::{WriteError, excerpt};
pub(crate) use self::json::to_json;
pub use self::path::EditPath;
pub(crate) use self::path::Step;
pub(crate) use self::xml::Xml;
use crate::{EvalError, Limits, MessageType, Name, Value};

/// From prefix to URI.
pub type Namespaces = IndexMap<Name, Name>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Xml,
    Json,
    /// Anything at all, such as what a port has refused.
    Bytes,
}

impl Format {
    pub const ALL: [Self; 3] = [Self::Xml, Self::Json, Self::Bytes];

    /// As a message type's `format` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Xml => "xml",
            Self::Json => "json",
            Self::Bytes => "bytes",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|format| format.name() == name)
    }

    /// Without the dot.
    pub fn extension(self) -> &'static str {
        if self == Self::Bytes { "bin" } else { self.name() }
    }

    pub fn content_type(self) -> &'static str {
        match self {
            Self::Xml => "application/xml",
            Self::Json => "application/json",
            Self::Bytes => "application/octet-stream",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Xml => "XML",
            Self::Json => "JSON",
            Self::Bytes => "bytes",
        })
    }
}

/// Clones share the bytes and their parsed form.
#[derive(Clone)]
pub struct Document(Arc<Shared>);

struct Shared {
    format: Format,
    bytes: Bytes,
    parsed: OnceLock<Result<Parsed, DocumentError>>,
}

pub(crate) enum Parsed {
    Xml(Xml),
    Value(Value),
}

impl Parsed {
    fn new(format: Format, bytes: &Bytes, nesting: usize) -> Result<Self, DocumentError> {
        let utf8 = || Decoded::new(format, bytes).map(|decoded| decoded.utf8);
        match format {
            Format::Xml => Xml::parse(utf8()?, nesting).map(Self::Xml),
            Format::Json => json::read(&utf8()?, nesting).map(Self::Value),
            Format::Bytes => Ok(Self::Value(bytes.clone().into())),
        }
    }
}

impl Document {
    /// Checks that `bytes` are a well-formed document within the limits.
    pub fn read(format: Format, bytes: Bytes, limits: &Limits) -> Result<Self, DocumentError> {
        Self::check_size(&bytes, limits)?;
        let parsed = Parsed::new(format, &bytes, limits.nesting.min(Limits::NESTING_MAX))?;
        Ok(Self(Arc::new(Shared { format, bytes, parsed: OnceLock::from(Ok(parsed)) })))
    }

    /// A document that was checked before. It is parsed on first use, if ever, and stays readable
    /// if the limits have been lowered since.
    pub fn stored(format: Format, bytes: Bytes) -> Self {
        Self(Arc::new(Shared { format, bytes, parsed: OnceLock::new() }))
    }

    pub fn bytes(&self) -> &Bytes {
        &self.0.bytes
    }

    pub fn format(&self) -> Format {
        self.0.format
    }

    /// About how much memory the document takes once parsed. The answer never changes, so a cache
    /// can charge it on insertion and refund it on eviction.
    pub fn memory(&self) -> usize {
        let count = |byte| memchr::memchr_iter(byte, self.bytes()).count();
        let parsed = match self.format() {
            // A tag stands for at most two nodes: its element, and the text after it.
            Format::Xml => (count(b'<') + count(b'=')) * 112,
            Format::Json => (count(b',') + count(b'[') + count(b'{')) * 96,
            Format::Bytes => 0,
        };
        // Twice, since strings and decoded text are copies.
        size_of::<Shared>() + 2 * self.bytes().len() + parsed
    }

    pub(crate) fn check_size(bytes: &[u8], limits: &Limits) -> Result<(), DocumentError> {
        let (size, limit) = (bytes.len(), limits.message_bytes);
        if size > limit {
            return Err(DocumentError::new(format!(
                "the document has {size} bytes, and the limit on a message is {limit}"
            )));
        }
        Ok(())
    }

    pub(crate) fn parsed(&self) -> Result<&Parsed, EvalError> {
        let parse = || Parsed::new(self.format(), self.bytes(), Limits::NESTING_MAX);
        self.0.parsed.get_or_init(parse).as_ref().map_err(|error| {
            EvalError::new(format!("the body cannot be read as {}: {error}", self.format()))
        })
    }

    pub(crate) fn xml(&self) -> Result<&Xml, EvalError> {
        match self.parsed()? {
            Parsed::Xml(xml) => Ok(xml),
            Parsed::Value(_) => {
                Err(EvalError::new(format!("the body is {}, not XML", self.format())))
            }
        }
    }

    /// Writes `value` in UTF-8 as a document of the given type.
    pub(crate) fn build(
        message_type: &MessageType,
        value: &Value,
        prefixes: &Namespaces,
        limits: &Limits,
    ) -> Result<Self, WriteError> {
        Ok(match message_type.format {
            Format::Xml => {
                let bytes = xml::build(message_type, value, prefixes, limits)?;
                Self::read(Format::Xml, bytes.into(), limits)?
            }
            // The JSON writer enforces every limit itself, so reading can wait until it is needed.
            Format::Json => Self::stored(Format::Json, json::write(value, limits)?.into()),
            Format::Bytes => {
                let bytes = match value {
                    Value::Bytes(bytes) => bytes.clone(),
                    Value::Message(message) => message.body().document()?.bytes().clone(),
                    text => Bytes::copy_from_slice(text.to_text_within(limits)?.as_bytes()),
                };
                Self::read(Format::Bytes, bytes, limits)?
            }
        })
    }

    /// A copy in which `path` has `value`, and every other byte is as it was.
    pub(crate) fn edit(
        &self,
        path: &EditPath,
        value: &Value,
        prefixes: &Namespaces,
        limits: &Limits,
    ) -> Result<Self, WriteError> {
        if self.format() == Format::Bytes {
            return Err(WriteError::Document("a body of bytes has no parts".into()));
        }
        let decoded = Decoded::new(self.format(), self.bytes())?;
        let splice = match self.format() {
            Format::Xml => xml::edit(self.xml()?, decoded.charset, path, value, prefixes, limits)?,
            _ => json::edit(&decoded.utf8, path, value, limits)?,
        };
        Ok(Self::read(self.format(), decoded.splice(self.bytes(), &splice)?, limits)?)
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Document({}, {} bytes)", self.format(), self.bytes().len())
    }
}
