//! The format `csv`: a list of rows, each a map from a column's name to trimmed text.
//!
//! Invariant: a row has a field for every column, and nothing beyond them. Whatever could shift a
//! value into the wrong column is an error.

mod columns;
mod cut;
mod dialect;
mod formulas;
mod layout;
mod read;
mod scan;
mod sep_line;
mod write;

use bytes::Bytes;

pub(super) use self::dialect::Dialect;
use crate::document::codec::{
    Codec, Edit, EncodingRule, FormatInfo, Structure, Target, as_text, count,
};
use crate::document::output::Splice;
use crate::document::{Charset, Document, DocumentError, Format, Parsed, Step, WriteError};
use crate::{List, Name, Value};

pub(super) const INFO: FormatInfo = FormatInfo {
    name: "csv",
    title: "CSV",
    extension: "csv",
    media_type: "text/csv",
    structure: Structure::Values,
    signatures: &[],
    options: dialect::OPTIONS,
    compile: Some(|options| Format::Csv(Dialect::compile(options).into())),
    load: |stored| Some(Format::Csv(Dialect::load(stored)?.into())),
};

impl Codec for Dialect {
    fn stored_options(&self) -> String {
        self.store()
    }

    fn encoding(&self) -> EncodingRule<'_> {
        EncodingRule::Configured(&self.encoding)
    }

    fn parse(&self, content: Bytes, _nesting: usize) -> Result<Parsed, DocumentError> {
        read::read(as_text(&content), self).map(Parsed::Value)
    }

    fn parsed_size(&self, bytes: &[u8]) -> usize {
        count(bytes, b",;\t\n") * 80
    }

    fn write(&self, value: &Value, target: &Target<'_>) -> Result<Bytes, WriteError> {
        Charset::configured(&self.encoding).document(&write::write(value, self, target.limits)?)
    }

    fn edit(&self, edit: &Edit<'_>) -> Result<Bytes, WriteError> {
        let [Step::Index(row), Step::Key(column)] = &edit.path()?.steps()[..] else {
            let message = "a path in CSV is a row and a column, such as `[0].Amount`";
            return Err(WriteError::Document(message.into()));
        };
        edit.document.splice(|decoded| {
            let (range, delimiter) = read::locate(decoded.text(), self, *row, Some(column))
                .map_err(WriteError::Document)?;
            let field = write::field(edit.value, self, &[delimiter])?;
            decoded.charset.check(&field)?;
            Ok(Splice { range, utf8: field.into() })
        })
    }

    fn accepts_anything(&self) -> bool {
        self.columns.is_empty()
    }

    fn claims(&self, bytes: &[u8]) -> bool {
        self.finds_columns(bytes)
    }

    fn locate(&self, text: &str, tokens: &[String]) -> Option<usize> {
        let Some((row, rest)) = tokens.split_first() else {
            return Some(text.len() - text.trim_ascii_start().len());
        };
        let column = rest.first().map(String::as_str);
        Some(read::locate(text, self, row.parse().ok()?, column).ok()?.0.start)
    }

    fn columns(&self) -> &[Name] {
        &self.columns
    }

    fn check_keys(&self, rows: List) -> Result<(), WriteError> {
        write::table(&rows.into(), self).map(drop)
    }

    fn escape_output(&self, document: &Document) -> Result<Option<Bytes>, WriteError> {
        if self.escapes_formulas { formulas::escape(document, self) } else { Ok(None) }
    }
}
