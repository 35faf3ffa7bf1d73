//! Why a document cannot be read or written.

use std::borrow::Cow;
use std::fmt;

use crate::allowance::OutOfAllowance;
use crate::{EvalError, Fault, shorten};

/// Why some bytes are not a document.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct DocumentError {
    message: String,
    position: Option<(u32, u32)>,
}

impl DocumentError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), position: None }
    }

    pub(crate) fn at(self, position: (u32, u32)) -> Self {
        Self { position: Some(position), ..self }
    }

    /// An error at whatever follows the UTF-8 text `before`.
    pub(super) fn after(before: &[u8], message: impl Into<String>) -> Self {
        Self::new(message).at(position_after(before))
    }

    /// What is wrong, without where.
    pub(crate) fn message(&self) -> &str {
        &self.message
    }

    /// The line and the column, both from 1, in characters.
    pub fn position(&self) -> Option<(u32, u32)> {
        self.position
    }
}

impl fmt::Display for DocumentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((line, column)) = self.position {
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(&self.message)
    }
}

pub(super) fn position_after(utf8: &[u8]) -> (u32, u32) {
    let line = &utf8[memchr::memrchr(b'\n', utf8).map_or(0, |at| at + 1)..];
    let characters = line.iter().filter(|byte| !matches!(byte, 0x80..=0xBF)).count();
    let from_one = |count: usize| u32::try_from(count + 1).unwrap_or(u32::MAX);
    (from_one(memchr::memchr_iter(b'\n', utf8).count()), from_one(characters))
}

/// Text from a document, cut to fit in an error: a name can be megabytes long.
pub fn excerpt(text: &str) -> Cow<'_, str> {
    shorten(text, 200)
}

/// Why a value cannot be put into a document.
#[derive(Debug, thiserror::Error)]
pub(crate) enum WriteError {
    /// The value cannot be had, as when a selection is empty.
    #[error(transparent)]
    Value(#[from] EvalError),
    /// The document cannot hold it.
    #[error("{0}")]
    Document(String),
}

impl WriteError {
    pub(crate) fn into_fault(self, doing: fmt::Arguments<'_>) -> Fault {
        match self {
            Self::Value(error) => Fault::expression(format!("cannot {doing}: {error}")),
            Self::Document(error) => Fault::invalid_message(format!("cannot {doing}: {error}")),
        }
    }
}

impl From<DocumentError> for WriteError {
    // The position would point into a document that nobody will ever see.
    fn from(error: DocumentError) -> Self {
        Self::Document(error.message)
    }
}

impl From<OutOfAllowance> for DocumentError {
    fn from(error: OutOfAllowance) -> Self {
        Self::new(error.to_string())
    }
}
