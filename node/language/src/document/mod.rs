//! Documents: the exact bytes of a message's body, and what they mean.
//!
//! Invariants: a document's bytes never change, and an edit makes a new document that differs only
//! where it was edited. Nothing that has been read nests deeper than [`Limits::NESTING_MAX`].

mod bundle;
mod csv;
mod declaration;
mod encoding;
mod error;
mod format;
mod json;
mod output;
mod path;
mod payload;
mod schema;
mod stylesheet;
mod xml;

use std::fmt;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use indexmap::IndexMap;

pub use self::bundle::Bundle;
pub(crate) use self::encoding::Charset;
use self::encoding::Decoded;
pub use self::error::DocumentError;
pub(crate) use self::error::{WriteError, excerpt};
pub use self::format::{Dialect, Format};
pub(crate) use self::json::to_json;
pub(crate) use self::path::Step;
pub use self::path::{EditKey, EditPath};
pub use self::payload::Payload;
pub use self::schema::Schema;
pub(crate) use self::stylesheet::{check as check_stylesheet, output_encoding};
pub use self::xml::XPath;
pub(crate) use self::xml::{Host, Xml, reserved_binding};
use crate::{EvalError, Limits, MessageType, Name, Scope, Value};

/// From prefix to URI.
pub type Namespaces = IndexMap<Name, Name>;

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
    /// A document that `is_new` has yet to be checked.
    fn new(
        format: &Format,
        bytes: &Bytes,
        nesting: usize,
        is_new: bool,
    ) -> Result<Self, DocumentError> {
        let decode = || {
            let decoded = Decoded::new(format, bytes)?;
            if is_new { decoded.check(format, bytes).map(|()| decoded) } else { Ok(decoded) }
        };
        Ok(Self::Value(match format {
            Format::Xml => return Xml::parse(decode()?.utf8, nesting).map(Self::Xml),
            Format::Json => json::read(&decode()?.utf8, nesting)?,
            Format::Csv(dialect) => csv::read(decode()?.text(), dialect)?,
            Format::Text { .. } => decode()?.text().replace("\r\n", "\n").into(),
            Format::Bytes => bytes.clone().into(),
        }))
    }
}

impl Document {
    /// Checks that `bytes` are a well-formed document within the limits.
    pub fn read(format: Format, bytes: Bytes, limits: &Limits) -> Result<Self, DocumentError> {
        Self::check_size(&bytes, limits)?;
        let parsed = Parsed::new(&format, &bytes, limits.nesting.min(Limits::NESTING_MAX), true)?;
        Ok(Self(Arc::new(Shared { format, bytes, parsed: OnceLock::from(Ok(parsed)) })))
    }

    /// The same, for bytes whose sender may have named their encoding.
    pub(crate) fn received(
        format: Format,
        payload: &Payload,
        limits: &Limits,
    ) -> Result<Self, DocumentError> {
        let bytes = payload.bytes_for(&format)?;
        Self::read(format, bytes, limits)
    }

    /// Reads this text or these bytes as a document of another format.
    pub(crate) fn read_as(&self, format: Format, limits: &Limits) -> Result<Self, DocumentError> {
        let bytes = match self.format() {
            Format::Bytes => self.bytes().clone(),
            own => Decoded::new(own, self.bytes())?.recode(self.bytes(), &format),
        };
        Self::read(format, bytes, limits)
    }

    /// A document that was checked before. It is parsed on first use, if ever, and stays readable
    /// if the limits have been lowered since.
    pub fn stored(format: Format, bytes: Bytes) -> Self {
        Self(Arc::new(Shared { format, bytes, parsed: OnceLock::new() }))
    }

    pub fn bytes(&self) -> &Bytes {
        &self.0.bytes
    }

    pub fn format(&self) -> &Format {
        &self.0.format
    }

    /// For a person to read or edit. Plain bytes are text if they would be as XML.
    pub fn text(&self) -> Option<String> {
        let decoded = self.decoded().ok()?;
        (!decoded.utf8.contains(&0)).then(|| decoded.text().into())
    }

    /// The bytes of an edited [`Self::text`], in the same encoding. One that replaces a body which
    /// is no text is in UTF-8.
    pub fn encode(&self, text: &str) -> Result<Bytes, String> {
        let Ok(decoded) = self.decoded() else { return Ok(encoding::utf8_xml(text)) };
        let may_declare = matches!(self.format(), Format::Xml | Format::Bytes);
        decoded.replace(text, may_declare).map_err(|error| error.to_string())
    }

    fn decoded(&self) -> Result<Decoded, DocumentError> {
        let format = if *self.format() == Format::Bytes { &Format::Xml } else { self.format() };
        Decoded::new(format, self.bytes())
    }

    /// Its text in UTF-8, without a byte order mark or a declaration that could say otherwise.
    pub(crate) fn plain_utf8(&self) -> Result<Bytes, DocumentError> {
        let utf8 = Decoded::new(self.format(), self.bytes())?.utf8;
        let start = if *self.format() == Format::Xml { declaration::length(&utf8) } else { 0 };
        Ok(utf8.slice(start..))
    }

    /// About how much memory the document takes once parsed. The answer never changes, so a cache
    /// can charge it on insertion and refund it on eviction.
    pub fn memory(&self) -> usize {
        let count = |byte| memchr::memchr_iter(byte, self.bytes()).count();
        let parsed = match self.format() {
            // A tag stands for at most two nodes: its element, and the text after it.
            Format::Xml => (count(b'<') + count(b'=')) * 112,
            Format::Json => (count(b',') + count(b'[') + count(b'{')) * 96,
            Format::Csv(_) => (count(b',') + count(b';') + count(b'\t') + count(b'\n')) * 80,
            Format::Text { .. } | Format::Bytes => 0,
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
        let parse = || Parsed::new(self.format(), self.bytes(), Limits::NESTING_MAX, false);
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

    /// Reads what a program has written. CSV and text are put into their type's encoding.
    pub(crate) fn from_output(
        format: Format,
        output: &Payload,
        limits: &Limits,
    ) -> Result<Self, WriteError> {
        let unreadable =
            |error| WriteError::Document(format!("what it gives is not {format}: {error}"));
        let bytes = match &format {
            Format::Csv(_) | Format::Text { .. } => {
                // JSON is what is always in UTF-8, unless it has a byte order mark.
                let utf8 = output.bytes_for(&Format::Json).map_err(unreadable)?;
                let decoded = Decoded::new(&Format::Json, &utf8).map_err(unreadable)?;
                if decoded.utf8 == utf8 { format.charset().document(decoded.text())? } else { utf8 }
            }
            _ => output.bytes_for(&format).map_err(unreadable)?,
        };
        Self::read(format.clone(), bytes, limits).map_err(unreadable)
    }

    /// Writes `value` as a document of the given type.
    pub(crate) fn build(
        message_type: &MessageType,
        value: &Value,
        prefixes: &Namespaces,
        limits: &Limits,
    ) -> Result<Self, WriteError> {
        let format = message_type.format.clone();
        let bytes = match (&format, value) {
            (Format::Xml, _) => {
                let bytes = xml::build(message_type, value, prefixes, limits)?;
                return Ok(Self::read(format, bytes.into(), limits)?);
            }
            (Format::Json, _) => json::write(value, limits)?.into(),
            (Format::Csv(dialect), _) => {
                format.charset().document(&csv::write(value, dialect, limits)?)?
            }
            (Format::Bytes, Value::Bytes(bytes)) => bytes.clone(),
            (Format::Bytes, Value::Message(it)) => it.body().document()?.bytes().clone(),
            (_, Value::Message(message)) => {
                let utf8 = message.body().document()?.plain_utf8()?;
                format.charset().document(&String::from_utf8_lossy(&utf8))?
            }
            // They may be read as XML later, and nothing but a declaration would tell the encoding.
            (Format::Bytes, _) => encoding::utf8_xml(&value.to_text_within(limits)?),
            _ => format.charset().document(&value.to_text_within(limits)?)?,
        };
        // These writers enforce the other limits, so reading can wait until it is needed.
        Self::check_size(&bytes, limits)?;
        Ok(Self::stored(format, bytes))
    }

    /// A copy in which `key` has `value`, and every other byte is as it was.
    pub(crate) fn edit(
        &self,
        key: &EditKey,
        value: &Value,
        scope: &dyn Scope,
        prefixes: &Namespaces,
        limits: &Limits,
    ) -> Result<Self, WriteError> {
        let format = self.format();
        if matches!(format, Format::Text { .. } | Format::Bytes) {
            return Err(WriteError::Document(format!("a body of {format} has no parts")));
        }
        let decoded = Decoded::new(format, self.bytes())?;
        let splice = match (format, key) {
            (Format::Json, EditKey::Path(path)) => json::edit(&decoded.utf8, path, value, limits)?,
            (Format::Csv(dialect), EditKey::Path(path)) => {
                csv::edit(&decoded, dialect, path, value)?
            }
            _ => xml::edit(self.xml()?, decoded.charset, key, value, scope, prefixes, limits)?,
        };
        Ok(Self::read(format.clone(), decoded.splice(self.bytes(), &splice)?, limits)?)
    }
}

/// The line and column of what the tokens of a JSON Pointer lead to, in JSON or CSV.
pub(crate) fn locate(document: &Document, tokens: &[String]) -> Option<(u32, u32)> {
    let decoded = Decoded::new(document.format(), document.bytes()).ok()?;
    let offset = match (document.format(), tokens) {
        (Format::Csv(dialect), [row, column @ ..]) => {
            let (row, column) = (row.parse().ok()?, column.first().map(String::as_str));
            csv::locate(decoded.text(), dialect, row, column).ok()?.0.start
        }
        _ => json::locate(&decoded.utf8, tokens)?,
    };
    Some(error::position_after(&decoded.utf8[..offset]))
}

/// XML or JSON, if `bytes` start as one of them does, in whatever encoding.
pub(crate) fn looks_like(bytes: &[u8]) -> Option<Format> {
    match bytes.iter().find(|byte| byte.is_ascii_graphic())? {
        b'<' => Some(Format::Xml),
        b'{' | b'[' => Some(Format::Json),
        _ => None,
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Document({}, {} bytes)", self.format(), self.bytes().len())
    }
}
