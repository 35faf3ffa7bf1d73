//! A message type's `format`, and the options that go with each.

use std::collections::HashSet;
use std::sync::Arc;

use super::Compiler;
use super::fields::Fields;
use super::grammar::{Key, Shape, optional, required};
use super::report::either;
use crate::document::Charset;
use crate::{DecimalMark, Dialect, Format, Name, Template};

pub(super) static FORMAT: [Key; 9] = [
    required(
        "format",
        Shape::Choice(&["xml", "json", "csv", "text", "bytes"]),
        "how the body is written: xml, json, csv, text or bytes",
    ),
    optional("root", Shape::Text, "the local name of an XML body's root element"),
    optional("namespace", Shape::Text, "the namespace URI of an XML body's root element"),
    optional("columns", Shape::OneOrMore(&Shape::Text), "names that a CSV header must hold"),
    optional(
        "header",
        Shape::Flag,
        "false if CSV has no header, and `columns` names them in order",
    ),
    optional("delimiter", Shape::Text, "what separates CSV's fields; by default, `,` `;` or a tab"),
    optional("decimal", Shape::Choice(&[".", ","]), "the decimal mark in CSV; by default, a point"),
    optional("encoding", Shape::Text, "of CSV or text with no byte order mark; by default, utf-8"),
    optional("escape_formulas", Shape::Flag, "false to write CSV that a spreadsheet may run"),
];

/// The formats that a key is for, and what the others do without it.
const APPLIES_TO: [(&[&str], &[&str], &str); 4] = [
    (&["root", "namespace"], &["xml"], "tell other types apart with `when`"),
    (&["columns", "header", "delimiter", "decimal", "escape_formulas"], &["csv"], "remove it"),
    (&["encoding"], &["csv", "text"], "XML declares its own, and JSON is in UTF-8"),
    (&["schema"], &["xml", "json", "csv"], "test other bodies with `when`"),
];

impl Compiler<'_> {
    pub(super) fn format(&mut self, fields: &Fields) -> Option<Format> {
        let name = self.choice(fields, "format")?;
        for (keys, formats, help) in APPLIES_TO.iter().filter(|it| !it.1.contains(&name)) {
            for (key, span) in keys.iter().filter_map(|key| Some((key, fields.key(key)?))) {
                let message = format!("`{key}` is only for the format {}", either(formats));
                self.report.error(span, message).help(help);
            }
        }
        Some(match name {
            "xml" => Format::Xml,
            "json" => Format::Json,
            "csv" => Format::Csv(Arc::new(self.dialect(fields))),
            "text" => Format::Text { encoding: self.encoding(fields) },
            _ => Format::Bytes,
        })
    }

    /// Finds a misspelt column in the `body` of a CSV message, if its keys are written out.
    pub(super) fn check_columns(&mut self, type_name: &Name, body: &Template, fields: &Fields) {
        if let Some(Format::Csv(dialect)) = self.types.get(type_name).map(|it| &it.format)
            && let Some(Err(error)) = body.row_outlines().map(|rows| dialect.check_keys(rows))
            && let Some(node) = fields.get("body")
        {
            self.report.deploy_error(&node.span, error.to_string());
        }
    }

    fn dialect(&mut self, fields: &Fields) -> Dialect {
        let (mut columns, mut seen) = (Vec::new(), HashSet::new());
        for node in fields.items("columns") {
            let Some(name) = self.text(node) else { continue };
            if name.trim().is_empty() || !seen.insert(name.trim().to_lowercase()) {
                self.report
                    .error(&node.span, "a column needs a name of its own")
                    .help("letter case does not tell columns apart");
            }
            columns.push(name.trim().into());
        }
        let has_header = fields.get("header").is_none() || self.flag(fields, "header");
        if let Some(span) = fields.key("header").filter(|_| !has_header && fields.lacks("columns"))
        {
            self.report
                .error(span, "without a header, a type needs `columns`")
                .help("list their names, in order");
        }
        Dialect {
            columns,
            has_header,
            delimiter: self.delimiter(fields),
            mark: match self.choice(fields, "decimal") {
                Some(",") => DecimalMark::Comma,
                Some(_) => DecimalMark::GroupedPoint,
                None => DecimalMark::Unstated,
            },
            encoding: self.encoding(fields),
            escapes_formulas: fields.get("escape_formulas").is_none()
                || self.flag(fields, "escape_formulas"),
        }
    }

    fn delimiter(&mut self, fields: &Fields) -> Option<u8> {
        let node = fields.get("delimiter")?;
        match self.text(node)?.as_bytes() {
            b"\\t" | b"tab" => Some(b'\t'),
            &[only] if !only.is_ascii_alphanumeric() && !b"\"\r\n".contains(&only) => Some(only),
            _ => {
                self.report
                    .error(&node.span, "a delimiter is one ASCII character, and no letter or quote")
                    .help("write it like ';', '|' or \"\\t\"");
                None
            }
        }
    }

    fn encoding(&mut self, fields: &Fields) -> Name {
        let label = fields.get("encoding").and_then(|node| {
            let label = self.text(node)?.trim().to_ascii_lowercase();
            Charset::named(&label).map(|_| Name::from(&*label)).or_else(|| {
                self.report
                    .error(&node.span, format!("there is no encoding \"{label}\""))
                    .help("write it like utf-8, utf-8-bom, utf-16, windows-1252 or iso-8859-1");
                None
            })
        });
        label.unwrap_or_else(|| "utf-8".into())
    }
}
