//! What a format provides. The rest of the crate knows a format only through this.

use bytes::Bytes;
use roxmltree::Node;

use super::{
    Document, DocumentError, EditKey, EditPath, Form, Format, Namespaces, Parsed, WriteError,
};
use crate::{Limits, List, Name, Scope, Value};

/// What is true of a format whatever its options are.
pub(crate) struct FormatInfo {
    /// As a message type's `format` spells it. It is stored, and has no space.
    pub name: &'static str,
    /// As errors spell it.
    pub title: &'static str,
    /// Without the dot.
    pub extension: &'static str,
    pub media_type: &'static str,
    pub structure: Structure,
    /// Every document starts with one of these, apart from white space. Empty if there is no such
    /// rule.
    pub signatures: &'static [&'static str],
    /// The keys that it adds to a message type. Formats may share one.
    pub options: &'static [FormatOption],
    /// Reads those keys. After an error it goes on with defaults, so that all errors are reported.
    /// `None` for a format that has nested keys or takes its layout from a schema, which is for
    /// `compile/layouts` to read.
    pub compile: Option<fn(&mut dyn Options) -> Format>,
    /// The inverse of [`Codec::stored_options`].
    pub load: fn(&str) -> Option<Format>,
}

/// What a document is once it is parsed. It decides which schemas, edits and conversions apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Structure {
    /// An XML tree.
    Tree,
    /// Maps, lists and single values.
    Values,
    /// One string.
    Text,
    /// Its bytes.
    Bytes,
}

impl Structure {
    pub fn has_parts(self) -> bool {
        matches!(self, Self::Tree | Self::Values)
    }
}

/// What tells the encoding of a document that has no byte order mark.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EncodingRule<'a> {
    /// Its XML declaration, or else it is UTF-8.
    Declared,
    Utf8,
    /// Its type's `encoding`, which is this label.
    Configured(&'a str),
    /// It is not text, and is never decoded.
    Binary,
}

/// Reads and writes one format, with one set of options.
pub(crate) trait Codec {
    /// All that it takes to read a document again, or nothing if there are no options. Every later
    /// release must be able to [load](FormatInfo::load) it.
    fn stored_options(&self) -> String;

    fn encoding(&self) -> EncodingRule<'_>;

    /// `content` has been decoded to UTF-8, unless the format is binary. The result may nest no
    /// deeper than `nesting`.
    fn parse(&self, content: Bytes, nesting: usize) -> Result<Parsed, DocumentError>;

    /// About how much memory the nodes or values that [`Self::parse`] makes of `bytes` take.
    fn parsed_size(&self, bytes: &[u8]) -> usize;

    /// A whole new document, already encoded.
    fn write(&self, value: &Value, target: &Target<'_>) -> Result<Bytes, WriteError>;

    /// The document's bytes with one part replaced, and all the others as they were.
    fn edit(&self, edit: &Edit<'_>) -> Result<Bytes, WriteError>;

    /// Whether nearly any bytes parse. Such a type is not offered a damaged document of another.
    fn accepts_anything(&self) -> bool;

    /// Whether bytes that do not parse were still meant as this format.
    fn claims(&self, bytes: &[u8]) -> bool;

    /// For [`Structure::Values`]: the offset in `text` that the tokens of a JSON Pointer lead to,
    /// which gives an error its line and column.
    fn locate(&self, _text: &str, _tokens: &[String]) -> Option<usize> {
        None
    }

    /// The label of the encoding that a document's first bytes name, if not as XML's do.
    fn declared_encoding(&self, _bytes: &[u8]) -> Option<&'static str> {
        None
    }

    /// What a document's `Content-Type` must say of it besides its charset, from the `;` on.
    fn media_parameters(&self, _bytes: &[u8]) -> String {
        String::new()
    }

    /// For a [`Structure::Tree`] that is not XML itself.
    fn translation(&self) -> Option<&dyn Translation> {
        None
    }

    /// The fields that each row must have, if the format is a table.
    fn columns(&self) -> &[Name] {
        &[]
    }

    /// Lets `fermata check` refuse rows that [`Self::write`] would refuse for their keys.
    fn check_keys(&self, _rows: List) -> Result<(), WriteError> {
        Ok(())
    }

    /// Escapes in text from an XSLT map what [`Self::write`] would have escaped. `None` if there is
    /// nothing to escape.
    fn escape_output(&self, _document: &Document) -> Result<Option<Bytes>, WriteError> {
        Ok(None)
    }
}

pub(crate) trait Translation {
    /// The local name of the root element.
    fn root(&self) -> &str;

    /// Where in `text` each element of its XML form starts, in document order.
    fn element_offsets(&self, text: &str) -> Vec<usize>;

    /// The document, already encoded, that a tree stands for. Names are compared without their
    /// namespaces, and the root's is not looked at.
    fn write_tree(&self, root: Node<'_, '_>) -> Result<Bytes, WriteError>;
}

/// What a message type and its application say about a document that is being written.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    /// The local name and the namespace URI of a tree's root.
    pub root: Option<&'a str>,
    pub namespace: Option<&'a Name>,
    pub form: Form<'a>,
    pub prefixes: &'a Namespaces,
    pub limits: &'a Limits,
}

/// One key of a `construct` step's `edit`, with its new value.
#[derive(Clone, Copy)]
pub(crate) struct Edit<'a> {
    pub document: &'a Document,
    pub key: &'a EditKey,
    pub value: &'a Value,
    pub scope: &'a dyn Scope,
    pub form: Form<'a>,
    pub prefixes: &'a Namespaces,
    pub limits: &'a Limits,
}

impl Edit<'_> {
    /// The key, for a format that has no XPath.
    pub(super) fn path(&self) -> Result<&EditPath, WriteError> {
        match self.key {
            EditKey::Path(path) => Ok(path),
            EditKey::XPath(_) => Err(self.document.not_xml().into()),
        }
    }

    /// The error of a format that cannot be edited.
    pub(super) fn no_parts(&self) -> WriteError {
        WriteError::Document(format!("a body of {} has no parts", self.document.format()))
    }
}

/// A key of a message type that only some formats have.
pub(crate) struct FormatOption {
    pub name: &'static str,
    pub shape: OptionShape,
    /// Shown in errors and by editors.
    pub help: &'static str,
    /// The advice for a type of another format that has this key.
    pub elsewhere: &'static str,
}

impl FormatOption {
    pub(super) const fn new(name: &'static str, shape: OptionShape, help: &'static str) -> Self {
        Self { name, shape, help, elsewhere: "remove it" }
    }
}

pub(crate) enum OptionShape {
    Text,
    /// One text, or a list of them.
    Texts,
    Flag,
    Choice(&'static [&'static str]),
    /// A mapping from names to lists of names.
    NamedLists,
    /// These two are mappings whose keys are in `compile/layouts`.
    Records,
    Separators,
}

/// A message type's keys, with settings filled in. A value is `None` if the key is absent, or has an
/// error that has been reported.
pub(crate) trait Options {
    /// Item `index` of a list, or the only value for index 0.
    fn text(&mut self, key: &str, index: usize) -> Option<Name>;
    /// How many values the key has.
    fn count(&self, key: &str) -> usize;
    fn flag(&mut self, key: &str) -> Option<bool>;
    fn choice(&mut self, key: &str) -> Option<&'static str>;
    /// The key is absent, and not because of an error.
    fn lacks(&self, key: &str) -> bool;
    /// Reports an error at the key's value `index`, or at the key itself.
    fn error(&mut self, key: &str, index: Option<usize>, message: &str, help: &str);
}

/// What [`Codec::parse`] is given, for a format that is not binary.
pub(super) fn as_text(content: &[u8]) -> &str {
    str::from_utf8(content).expect("the text has been decoded")
}

/// How often any of `wanted` occurs in `bytes`.
pub(super) fn count(bytes: &[u8], wanted: &[u8]) -> usize {
    wanted.iter().map(|byte| memchr::memchr_iter(*byte, bytes).count()).sum()
}
