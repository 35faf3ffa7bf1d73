//! `tables`: CSV files of the application, as maps from a key to its row.

use indexmap::IndexMap;

use super::Compiler;
use super::grammar::{Grammar, NAMES, Shape, optional, required};
use super::yaml::Entry;
use crate::document::{FormatInfo, Options, locate};
use crate::{Body, Bundle, Document, Format, Limits, Map, Name, Value};

pub(super) static TABLE: Grammar = Grammar {
    noun: "a table",
    keys: &[&[
        required("file", Shape::Name, "the path of a CSV file in the application"),
        required("key", NAMES, "the column by which a row is found, or several in turn"),
        optional("columns", Shape::OneOrMore(&Shape::Text), "names that its header must hold"),
        optional("header", Shape::Flag, "false if it has none, and `columns` names them in order"),
        optional(
            "delimiter",
            Shape::Text,
            "what separates its fields; by default, `,` `;` or a tab",
        ),
        optional("decimal", Shape::Choice(&[".", ","]), "the decimal mark of its amounts"),
        optional(
            "encoding",
            Shape::Text,
            "its encoding, if it has no byte order mark; by default, utf-8",
        ),
    ]],
};

/// A row, with its index in the file.
type Row<'a> = (usize, &'a Value);

impl Compiler<'_> {
    /// One that has an error is empty.
    pub(super) fn table(&mut self, entry: &Entry) -> Value {
        let fields = self.fields(&entry.value, &TABLE);
        let compile = FormatInfo::named("csv").and_then(|it| it.compile).expect("CSV is a format");
        let format = self.format_options(&fields, |options| compile(&mut KeysAsColumns(options)));
        let keys = Vec::from_iter(fields.names("key").map(|(name, _)| name.clone()));
        let table =
            fields.names("file").next().filter(|_| !keys.is_empty()).and_then(|(path, span)| {
                self.read_table(path, format, &keys)
                    .map_err(|why| _ = self.report.error(span, why))
                    .ok()
            });
        table.unwrap_or_default().into()
    }

    fn read_table(&self, path: &str, format: Format, keys: &[Name]) -> Result<Map, String> {
        let path = Bundle::path_inside(path)?;
        let bytes = Bundle::find(&self.files, &path)
            .ok_or_else(|| format!("the application has no file {path}"))?;
        let limits = Limits { message_bytes: usize::MAX, ..self.limits.clone() };
        let document = Document::read(format, bytes.clone(), &limits)
            .map_err(|it| format!("{path}, {it}").replace("its type", "the table"))?;
        let rows = Body::new(document.clone())
            .value()
            .and_then(|it| it.items())
            .map_err(|it| it.to_string())?;
        index(rows.iter().enumerate().collect(), keys).map_err(|(row, why)| {
            let line =
                locate(&document, &[row.to_string()]).map(|(line, _)| format!(", line {line}"));
            format!("{path}{}: {why}", line.unwrap_or_default())
        })
    }
}

/// With several keys, a map of maps. An error has the index of its row.
fn index(rows: Vec<Row<'_>>, keys: &[Name]) -> Result<Map, (usize, String)> {
    let (key, further) = keys.split_first().expect("a table has a key");
    let mut groups = IndexMap::<Name, Vec<Row<'_>>>::with_capacity(rows.len());
    for (number, row) in rows {
        let value =
            row.field(key).and_then(|it| it.to_text()).map_err(|it| (number, it.to_string()))?;
        groups.entry(value).or_default().push((number, row));
    }
    let entry = |(value, rows): (Name, Vec<Row<'_>>)| match (further, &rows[..]) {
        ([], [(_, only)]) => Ok((value, (*only).clone())),
        ([], _) => Err((
            rows[1].0,
            format!(
                "an earlier row has the {key} {value:?} too; remove one, or add a column to `key`"
            ),
        )),
        _ => Ok((value, index(rows, further)?.into())),
    };
    groups.into_iter().map(entry).collect()
}

/// With no `columns`, the keys find the header, so that a title may stand above it.
struct KeysAsColumns<'a>(&'a mut dyn Options);

impl KeysAsColumns<'_> {
    fn key<'k>(&self, key: &'k str) -> &'k str {
        if key == "columns" && self.0.lacks(key) { "key" } else { key }
    }
}

impl Options for KeysAsColumns<'_> {
    fn text(&mut self, key: &str, index: usize) -> Option<Name> {
        self.0.text(self.key(key), index)
    }

    fn count(&self, key: &str) -> usize {
        self.0.count(self.key(key))
    }

    fn flag(&mut self, key: &str) -> Option<bool> {
        self.0.flag(key)
    }

    fn choice(&mut self, key: &str) -> Option<&'static str> {
        self.0.choice(key)
    }

    fn lacks(&self, key: &str) -> bool {
        self.0.lacks(key)
    }

    fn error(&mut self, key: &str, index: Option<usize>, message: &str, help: &str) {
        self.0.error(self.key(key), index, message, help);
    }
}
