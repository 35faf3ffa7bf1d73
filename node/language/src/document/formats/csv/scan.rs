//! RFC 4180's rows and fields, with any line break.
//!
//! The `csv` crate takes a quote that is never closed for a field with the rest of the file in it,
//! and does not say where a field lies, which an edit must know.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr3};

use crate::document::DocumentError;

/// As many as a spreadsheet has.
pub(super) const COLUMNS_MAX: usize = 16_384;

pub(super) struct Field<'a> {
    /// With any quotes and blanks.
    pub(super) range: Range<usize>,
    /// Trimmed, and with `\n` for every line break.
    pub(super) text: Cow<'a, str>,
}

/// Yields the rows that are not blank, and ends after an error.
pub(super) struct Rows<'a> {
    pub(super) text: &'a str,
    pub(super) delimiter: u8,
    pub(super) offset: usize,
}

impl<'a> Rows<'a> {
    /// The row at `offset`, which then passes its line break. An error comes with its offset.
    pub(super) fn row(&mut self) -> Result<Vec<Field<'a>>, (usize, String)> {
        let mut fields = Vec::new();
        while fields.len() < COLUMNS_MAX {
            fields.push(self.field()?);
            let end = self.text.as_bytes().get(self.offset).copied();
            self.offset += usize::from(end.is_some());
            if end != Some(self.delimiter) {
                return Ok(fields);
            }
        }
        Err((self.offset, format!("the row has more fields than the limit of {COLUMNS_MAX}")))
    }

    pub(super) fn field(&mut self) -> Result<Field<'a>, (usize, String)> {
        let (bytes, start) = (self.text.as_bytes(), self.offset);
        let end_from = |at: usize| {
            memchr3(self.delimiter, b'\r', b'\n', &bytes[at..]).map_or(bytes.len(), |it| at + it)
        };
        let plain = &self.text[start..end_from(start)];
        if !plain.trim_ascii_start().starts_with('"') {
            self.offset += plain.len();
            return Ok(Field { range: start..self.offset, text: plain.trim_ascii().into() });
        }

        let inside = start + plain.len() - plain.trim_ascii_start().len() + 1;
        let mut after = inside;
        loop {
            let unclosed = || (inside - 1, "this quote is never closed".into());
            after += memchr(b'"', &bytes[after..]).ok_or_else(unclosed)? + 1;
            if bytes.get(after) != Some(&b'"') {
                break;
            }
            after += 1;
        }
        self.offset = end_from(after);
        if !bytes[after..self.offset].trim_ascii().is_empty() {
            let message =
                "this field goes on after its closing quote; within quotes, write \" as \"\"";
            return Err((inside - 1, message.into()));
        }
        let text = match self.text[inside..after - 1].trim_ascii() {
            text if !text.contains(['"', '\r']) => text.into(),
            text => text.replace("\"\"", "\"").replace("\r\n", "\n").replace('\r', "\n").into(),
        };
        Ok(Field { range: start..self.offset, text })
    }
}

impl<'a> Iterator for Rows<'a> {
    type Item = Result<Vec<Field<'a>>, DocumentError>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.offset < self.text.len() {
            match self.row() {
                Ok(fields) if fields.iter().all(|field| field.text.is_empty()) => {}
                Ok(fields) => return Some(Ok(fields)),
                Err((offset, message)) => {
                    self.offset = self.text.len();
                    let before = &self.text.as_bytes()[..offset];
                    return Some(Err(DocumentError::after(before, message)));
                }
            }
        }
        None
    }
}
