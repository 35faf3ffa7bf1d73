//! Where new text is written. Invariant: it never grows past its limit.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{DocumentError, WriteError};
use crate::{DecimalMark, Value, allowance};

/// Writing anything at all takes as long as this many bytes do.
const PUSH_BYTES: usize = 8;

/// An edit: UTF-8 to put in place of a range of a document's decoded text.
pub(super) struct Splice {
    pub(super) range: Range<usize>,
    pub(super) utf8: Vec<u8>,
}

pub(super) struct Output {
    pub(super) utf8: Vec<u8>,
    limit: usize,
}

impl Output {
    pub(super) fn new(limit: usize) -> Self {
        Self { utf8: Vec::with_capacity(128), limit }
    }

    pub(super) fn push(&mut self, utf8: impl AsRef<[u8]>) -> Result<(), WriteError> {
        let utf8 = utf8.as_ref();
        if utf8.len() > self.limit - self.utf8.len() {
            return Err(WriteError::Document(format!(
                "the result is larger than the limit of {} bytes",
                self.limit
            )));
        }
        allowance::spend_bytes(utf8.len() + PUSH_BYTES).map_err(DocumentError::from)?;
        self.utf8.extend_from_slice(utf8);
        Ok(())
    }

    pub(super) fn replacing(self, range: Range<usize>) -> Splice {
        Splice { range, utf8: self.utf8 }
    }
}

impl io::Write for Output {
    fn write(&mut self, utf8: &[u8]) -> io::Result<usize> {
        self.push(utf8).map_err(io::Error::other)?;
        Ok(utf8.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A single value as the text that a document holds for it.
pub(super) fn text_of(value: &Value) -> Result<Arc<str>, WriteError> {
    match value {
        Value::Null => Ok("".into()),
        Value::Nodes(_) => text_of(&value.single()?),
        Value::Text(text, mark) if *mark != DecimalMark::Point => csv_field(text.shared(), *mark),
        Value::Bytes(bytes) => Ok(BASE64_STANDARD.encode(bytes).into()),
        Value::List(_) | Value::Map(_) | Value::Message(_) => Err(WriteError::Document(format!(
            "only a single value fits here, not {}",
            value.describe()
        ))),
        _ => Ok(value.to_text()?),
    }
}

/// A CSV field as text for a document whose numbers have a decimal point. It is rewritten only if
/// it has a comma and its type states the decimal mark, since text such as `(47)` or `1,2` may not
/// be a number.
fn csv_field(text: &Arc<str>, mark: DecimalMark) -> Result<Arc<str>, WriteError> {
    let has_comma = text.contains(',');
    let has_doubtful_point = !has_comma && DecimalMark::is_ambiguous(text);
    match (mark, mark.with_point(text)) {
        (DecimalMark::Unstated, _) if has_doubtful_point => Err(ambiguous(text)),
        (DecimalMark::Comma, Some(number)) if has_doubtful_point => {
            Err(WriteError::Document(format!(
                "{text:?} would no longer read as {number}; say which it is, with decimal() or \
                 string()"
            )))
        }
        (DecimalMark::Comma | DecimalMark::GroupedPoint, Some(number)) if has_comma => {
            Ok(number.into())
        }
        _ => Ok(text.clone()),
    }
}

/// Why a field from CSV with no stated decimal mark cannot be passed on.
pub(super) fn ambiguous(text: &str) -> WriteError {
    let refusal = DecimalMark::Unstated.refusal(text);
    WriteError::Document(format!("{refusal}; if it is no number, use string()"))
}
