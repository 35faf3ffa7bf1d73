//! Documents: the exact bytes of a message's body, and what they mean.
//!
//! Invariants: a document's bytes never change, and an edit makes a new document that differs only
//! where it was edited. Nothing that has been read nests deeper than [`Limits::NESTING_MAX`].

mod bundle;
mod codec;
mod declaration;
pub(crate) mod edi;
mod encoding;
mod error;
mod format;
mod formats;
mod json;
mod output;
mod parts;
mod path;
mod payload;
mod schema;
mod shape;
mod stored;
mod stream;
mod translation;
mod xml;

use std::fmt;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use indexmap::IndexMap;

pub use self::bundle::Bundle;
use self::codec::EncodingRule;
pub use self::codec::Structure;
pub(crate) use self::codec::{Edit, FormatInfo, FormatOption, OptionShape, Options, Target};
use self::encoding::Decoded;
pub(crate) use self::encoding::{Charset, encoding_option};
pub(crate) use self::error::WriteError;
pub use self::error::{DocumentError, excerpt};
pub use self::formats::Format;
pub(crate) use self::formats::{FORMAT_HELP, FORMAT_NAMES, FORMATS, flat, to_json};
use self::output::Splice;
pub use self::parts::Open;
pub(crate) use self::parts::{Parts, Skeleton};
pub use self::path::EditPath;
pub(crate) use self::path::Step;
pub use self::payload::Payload;
pub(crate) use self::schema::ParsedXsd;
pub use self::schema::Schema;
pub(crate) use self::schema::declarations::Declarations;
pub(crate) use self::shape::{Form, Misstep, Part, Shape};
pub(crate) use self::stream::TextStream;
pub use self::translation::indented;
pub(crate) use self::translation::xml_limits;
pub use self::xml::doctype::Doctype;
pub(crate) use self::xml::{Host, Xml, doctype, is_name, reserved_binding, xpath};
pub use self::xml::{XPath, envelope};
use crate::{EvalError, Limits, Name, Value, allowance, threads};

/// The tree of a larger document takes a millisecond or more to free.
const QUICKLY_FREED_BYTES_MAX: usize = 1 << 20;

/// From prefix to URI.
pub type Namespaces = IndexMap<Name, Name>;

/// A key of `edit`.
#[derive(Clone, Debug, derive_more::Display)]
pub enum EditKey {
    #[display("{}", _0.source)]
    Path(EditPath),
    #[display("{}", _0.source())]
    XPath(Arc<XPath>),
}

impl EditKey {
    pub fn parse(source: &str, prefixes: &Namespaces, limits: &Limits) -> Result<Self, String> {
        match source.starts_with('/') {
            true => XPath::parse(source, prefixes, limits).map(|it| Self::XPath(it.into())),
            false => EditPath::parse(source).map(Self::Path),
        }
    }
}

/// Clones share the bytes and their parsed form.
#[derive(Clone)]
pub struct Document(Arc<Shared>);

struct Shared {
    format: Format,
    bytes: Bytes,
    parsed: OnceLock<Result<Parsed, DocumentError>>,
    memory: OnceLock<usize>,
    packed: OnceLock<Packed>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        if self.bytes.len() > QUICKLY_FREED_BYTES_MAX
            && let Some(parsed) = self.parsed.take()
        {
            threads::free(parsed);
        }
    }
}

/// A document's bytes as the engine stores them if they are many.
#[derive(Clone, Debug)]
pub struct Packed {
    pub compressed: Bytes,
    /// Of the compressed bytes.
    pub hash: u128,
}

pub(crate) enum Parsed {
    Xml(Xml),
    Value(Value),
}

impl Parsed {
    /// Bytes that are new are also checked for signs of a wrong encoding.
    fn new(
        format: &Format,
        bytes: &Bytes,
        nesting: usize,
        is_new: bool,
    ) -> Result<Self, DocumentError> {
        if format.encoding() == EncodingRule::Binary {
            return format.codec().parse(bytes.clone(), nesting);
        }
        let decoded = Decoded::new(format, bytes)?;
        if is_new {
            decoded.check(format, bytes)?;
        }
        format.codec().parse(decoded.utf8, nesting)
    }
}

impl Document {
    /// Checks that `bytes` are a well-formed document within the limits.
    pub fn read(format: Format, bytes: Bytes, limits: &Limits) -> Result<Self, DocumentError> {
        Self::check_size(&bytes, limits)?;
        allowance::spend_bytes(bytes.len())?;
        let parsed = Parsed::new(&format, &bytes, limits.nesting.min(Limits::NESTING_MAX), true)?;
        Ok(Self::new(format, bytes, Ok(parsed).into()))
    }

    fn new(format: Format, bytes: Bytes, parsed: OnceLock<Result<Parsed, DocumentError>>) -> Self {
        let (memory, packed) = Default::default();
        Self(Arc::new(Shared { format, bytes, parsed, memory, packed }))
    }

    /// The same, for bytes whose sender may have named their encoding.
    pub fn received(
        format: Format,
        payload: &Payload,
        limits: &Limits,
    ) -> Result<Self, DocumentError> {
        let bytes = payload.bytes_for(&format)?;
        Self::read(format, bytes, limits)
    }

    /// Reads this text or these bytes as a document of another format.
    pub(crate) fn read_as(&self, format: Format, limits: &Limits) -> Result<Self, DocumentError> {
        let bytes = match self.format().encoding() {
            EncodingRule::Binary => self.bytes().clone(),
            _ => self.decoded()?.recode(self.bytes(), &format),
        };
        Self::read(format, bytes, limits)
    }

    /// A document that was checked before. It is parsed on first use, if ever, and stays readable
    /// if the limits have been lowered since.
    pub fn stored(format: Format, bytes: Bytes) -> Self {
        Self::new(format, bytes, OnceLock::new())
    }

    pub fn bytes(&self) -> &Bytes {
        &self.0.bytes
    }

    pub fn format(&self) -> &Format {
        &self.0.format
    }

    /// Its text, for a person to read or edit. A binary body is decoded by XML's rules.
    pub fn text(&self) -> Option<String> {
        let decoded = self.decoded().ok()?;
        (!decoded.utf8.contains(&0)).then(|| decoded.text().into())
    }

    /// Encodes an edited [`Self::text`] as the document is encoded, or as UTF-8 if the document is
    /// not text.
    pub fn encode(&self, text: &str) -> Result<Bytes, String> {
        let Ok(decoded) = self.decoded() else { return Ok(encoding::utf8_xml(text)) };
        let may_declare =
            matches!(self.format().encoding(), EncodingRule::Declared | EncodingRule::Binary);
        decoded.replace(text, may_declare).map_err(|error| error.to_string())
    }

    fn decoded(&self) -> Result<Decoded, DocumentError> {
        let is_binary = self.format().encoding() == EncodingRule::Binary;
        Decoded::new(if is_binary { &Format::Xml } else { self.format() }, self.bytes())
    }

    /// Its text in UTF-8, without a byte order mark or a declaration that could say otherwise.
    pub fn plain_utf8(&self) -> Result<Bytes, DocumentError> {
        let utf8 = Decoded::new(self.format(), self.bytes())?.utf8;
        let may_declare = self.format().encoding() == EncodingRule::Declared;
        Ok(utf8.slice(if may_declare { declaration::length(&utf8) } else { 0 }..))
    }

    /// About how much memory the document takes once parsed. The answer never changes, so a cache
    /// can charge it on insertion and refund it on eviction.
    pub fn memory(&self) -> usize {
        let parsed = self.0.memory.get_or_init(|| self.format().codec().parsed_size(self.bytes()));
        // Twice, since strings and decoded text are copies.
        size_of::<Shared>() + 2 * self.bytes().len() + parsed
    }

    /// Its packed form, which is made the first time that it is asked for.
    pub fn packed_or(&self, pack: impl FnOnce() -> Packed) -> &Packed {
        self.0.packed.get_or_init(pack)
    }

    /// Whether reading it needs no parsing.
    pub(crate) fn is_parsed(&self) -> bool {
        self.0.parsed.get().is_some_and(|it| !matches!(it, Ok(Parsed::Xml(xml)) if !xml.has_tree()))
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
        if !self.is_parsed() {
            allowance::spend_bytes(self.bytes().len())?;
        }
        let parse = || Parsed::new(self.format(), self.bytes(), Limits::NESTING_MAX, false);
        self.0.parsed.get_or_init(parse).as_ref().map_err(|error| {
            EvalError::new(format!("the body cannot be read as {}: {error}", self.format()))
        })
    }

    pub(crate) fn xml(&self) -> Result<&Xml, EvalError> {
        match self.parsed()? {
            Parsed::Xml(xml) => Ok(xml),
            Parsed::Value(_) => Err(self.not_xml()),
        }
    }

    fn not_xml(&self) -> EvalError {
        EvalError::new(format!("the body is {}, not XML", self.format()))
    }

    /// Reads what an XSLT map has written, and converts it to its type's `encoding` if it has one.
    pub(crate) fn from_output(
        format: Format,
        output: &Payload,
        limits: &Limits,
    ) -> Result<Self, WriteError> {
        let unreadable =
            |error| WriteError::Document(format!("what it gives is not {format}: {error}"));
        if format.codec().translation().is_some() && looks_like(&output.bytes) == Some(Format::Xml)
        {
            let xml =
                Self::received(Format::Xml, output, &xml_limits(limits)).map_err(unreadable)?;
            return Self::from_xml(&format, &xml, limits);
        }
        let bytes = match format.encoding() {
            EncodingRule::Configured(_) => {
                // JSON's rule decodes it: UTF-8, unless there is a byte order mark.
                let utf8 = output.bytes_for(&Format::Json).map_err(unreadable)?;
                let decoded = Decoded::new(&Format::Json, &utf8).map_err(unreadable)?;
                if decoded.utf8 == utf8 { format.charset().document(decoded.text())? } else { utf8 }
            }
            _ => output.bytes_for(&format).map_err(unreadable)?,
        };
        Self::read(format.clone(), bytes, limits).map_err(unreadable)
    }

    /// The output of an XSLT map, with whatever its format would have escaped, such as formulas in
    /// CSV, escaped.
    pub(crate) fn without_formulas(self, limits: &Limits) -> Result<Self, WriteError> {
        match self.format().codec().escape_output(&self)? {
            Some(bytes) => Ok(Self::read(self.format().clone(), bytes, limits)?),
            None => Ok(self),
        }
    }

    /// Writes `value` as a new document.
    pub(crate) fn build(
        format: Format,
        value: &Value,
        target: &Target<'_>,
    ) -> Result<Self, WriteError> {
        let bytes = format.codec().write(value, target)?;
        if format.structure() == Structure::Tree {
            return Ok(Self::read(format, bytes, target.limits)?);
        }
        // The other writers enforce the limit on nesting, so parsing can wait until it is needed.
        Self::check_size(&bytes, target.limits)?;
        Ok(Self::stored(format, bytes))
    }

    /// A copy in which one key has a new value, and every other byte is as it was.
    pub(crate) fn edit(edit: &Edit<'_>) -> Result<Self, WriteError> {
        let format = edit.document.format();
        allowance::spend_bytes(edit.document.bytes().len()).map_err(DocumentError::from)?;
        Ok(Self::read(format.clone(), format.codec().edit(edit)?, edit.limits)?)
    }

    /// A copy with `doctype` before its root, unless it has one of its own.
    pub(crate) fn with_doctype(
        &self,
        doctype: &Doctype,
        limits: &Limits,
    ) -> Result<Self, WriteError> {
        let root = self.xml()?.node(0);
        let (start, line) = (root.range().start, doctype.line(Xml::written_name(root)));
        if doctype::find(&self.decoded()?.utf8).is_some() {
            return Ok(self.clone());
        }
        let bytes = self.splice(|_| Ok(Splice { range: start..start, utf8: line.into() }))?;
        Ok(Self::read(Format::Xml, bytes, limits)?)
    }

    /// Its bytes, in their own encoding, with the part of its text that `find` chooses replaced.
    fn splice(
        &self,
        find: impl FnOnce(&Decoded) -> Result<Splice, WriteError>,
    ) -> Result<Bytes, WriteError> {
        let decoded = self.decoded()?;
        decoded.splice(self.bytes(), &find(&decoded)?)
    }
}

/// The line and column of what the tokens of a JSON Pointer lead to.
pub(crate) fn locate(document: &Document, tokens: &[String]) -> Option<(u32, u32)> {
    let decoded = document.decoded().ok()?;
    let offset = document.format().codec().locate(decoded.text(), tokens)?;
    Some(error::position_after(&decoded.utf8[..offset]))
}

/// The format of a schema or a stylesheet, if its first character tells.
pub(crate) fn looks_like(bytes: &[u8]) -> Option<Format> {
    Format::from_stored(FormatInfo::sniff(bytes)?.name)
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Document({}, {} bytes)", self.format(), self.bytes().len())
    }
}
