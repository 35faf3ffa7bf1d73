//! What any format can be asked: its name, its stored form and its encoding.
//!
//! Invariant: a format holds all that it takes to read a body, and is stored with it. So a message
//! means the same in every version of its application, and in any other.

use std::fmt;

use super::codec::{EncodingRule, FormatInfo, Structure};
use super::encoding::Charset;
use super::{FORMATS, Format};
use crate::Name;

impl FormatInfo {
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        FORMATS.iter().copied().find(|it| it.name == name)
    }

    /// The format whose signature `bytes` start with, in whatever encoding.
    pub(crate) fn sniff(bytes: &[u8]) -> Option<&'static Self> {
        let start = &bytes[bytes.iter().position(u8::is_ascii_graphic)?..];
        // UTF-16 has a zero byte beside each ASCII character.
        let characters = || start.iter().copied().filter(|byte| *byte != 0);
        let is_start = |it: &&str| characters().take(it.len()).eq(it.bytes());
        FORMATS.iter().copied().find(|it| it.signatures.iter().any(is_start))
    }
}

impl Format {
    /// As a message type's `format` spells it.
    pub fn name(&self) -> &'static str {
        self.info().name
    }

    /// Without the dot.
    pub fn extension(&self) -> &'static str {
        self.info().extension
    }

    pub fn structure(&self) -> Structure {
        self.info().structure
    }

    /// Whether a document's first characters show that it is of this format.
    pub fn has_signature(&self) -> bool {
        !self.info().signatures.is_empty()
    }

    /// The fields that each row must have, if the format is a table.
    pub fn columns(&self) -> &[Name] {
        self.codec().columns()
    }

    /// Its name and then, after a space, any options.
    pub fn to_stored(&self) -> String {
        match self.codec().stored_options() {
            options if options.is_empty() => self.name().into(),
            options => format!("{} {options}", self.name()),
        }
    }

    pub fn from_stored(stored: &str) -> Option<Self> {
        let (name, options) = stored.split_once(' ').unwrap_or((stored, ""));
        (FormatInfo::named(name)?.load)(options)
    }

    pub(super) fn encoding(&self) -> EncodingRule<'_> {
        self.codec().encoding()
    }

    /// The encoding of new documents, and of those that name none themselves.
    pub(super) fn charset(&self) -> Charset {
        match self.encoding() {
            EncodingRule::Configured(label) => Charset::configured(label),
            _ => Charset::UTF_8,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.info().title)
    }
}
