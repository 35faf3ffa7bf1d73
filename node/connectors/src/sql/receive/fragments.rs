//! The documents that a database has written itself, as with FOR XML.

use bytes::Bytes;
use fermata_language::{Document, Format, Limits, envelope};

use crate::sql::cell::{Cell, Row};
use crate::sql::document::{FOR_XML, Layout, is_json, is_xml, without_declaration};

/// Gathers what a database has written as XML or JSON, and gives each element or object at its top
/// as soon as it is whole. So a result of any length takes the memory of one.
#[derive(Default)]
pub(super) struct Fragments {
    text: String,
    /// How far `text` has been scanned, and how deep that is.
    scanned: usize,
    depth: usize,
    is_json: bool,
}

impl Fragments {
    /// Returns false unless the row is a piece of such text.
    pub(super) fn take(&mut self, row: &Row, layout: &Layout) -> bool {
        self.is_json = is_json(row);
        let is_piece =
            self.is_json || *row.columns == [FOR_XML] || (is_xml(row) && *layout != Layout::Json);
        if is_piece {
            self.text += without_declaration(&row.cells[0].text());
        }
        is_piece
    }

    /// The size of the one that is not yet whole.
    pub(super) fn pending(&self) -> usize {
        self.text.trim_matches(|it: char| it.is_whitespace() || it == ']').len()
    }

    /// The next whole one, and its attributes and children as a row.
    pub(super) fn next(&mut self, limits: &Limits) -> Option<Result<(Bytes, Row), String>> {
        loop {
            let rest = &self.text[self.scanned..];
            let (length, change) = if self.is_json { json_token(rest)? } else { xml_token(rest)? };
            self.scanned += length;
            self.depth = self.depth.saturating_add_signed(change.unwrap_or(0));
            if self.depth == 0 {
                let whole = String::from_iter(self.text.drain(..std::mem::take(&mut self.scanned)));
                if change.is_some() {
                    let row =
                        if self.is_json { json_fields(&whole) } else { xml_fields(&whole, limits) };
                    return Some(row.map(|row| (whole.into(), row)));
                }
            }
        }
    }
}

/// The length of the next token if it is whole, and for a tag how it changes the depth.
fn xml_token(text: &str) -> Option<(usize, Option<isize>)> {
    let until = |end: &str| Some((text.find(end)? + end.len(), None));
    match text.as_bytes() {
        [b'<', b'!', b'[', ..] => until("]]>"),
        [b'<', b'!', ..] => until("-->"),
        [b'<', b'?', ..] => until("?>"),
        [b'<', second, ..] => {
            let mut quote = None;
            let end = text.bytes().position(|byte| {
                quote = match (quote, byte) {
                    (None, b'"' | b'\'') => Some(byte),
                    _ => quote.filter(|it| *it != byte),
                };
                quote.is_none() && byte == b'>'
            })?;
            Some((
                end + 1,
                Some(if *second == b'/' { -1 } else { isize::from(!text[..end].ends_with('/')) }),
            ))
        }
        [] | [b'<'] => None,
        _ => Some((text.find('<').unwrap_or(text.len()), None)),
    }
}

/// The same for JSON, in which only objects count.
fn json_token(text: &str) -> Option<(usize, Option<isize>)> {
    match text.chars().next()? {
        '{' => Some((1, Some(1))),
        '}' => Some((1, Some(-1))),
        '"' => {
            let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
            strings.next()?.ok().map(|_| (strings.byte_offset(), None))
        }
        other => Some((other.len_utf8(), None)),
    }
}

fn xml_fields(xml: &str, limits: &Limits) -> Result<Row, String> {
    let document = Document::read(Format::Xml, xml.to_owned().into(), limits);
    let document = document.map_err(|why| format!("cannot read the query's XML: {why}"))?;
    let root = envelope::root(&document).expect("it is XML");
    let attributes = root.attributes().map(|it| (it.name(), it.value()));
    let children =
        root.children().filter(|it| it.is_element() && it.first_element_child().is_none());
    let fields =
        attributes.chain(children.map(|it| (it.tag_name().name(), it.text().unwrap_or_default())));
    let (columns, cells): (Vec<_>, _) =
        fields.map(|(name, it)| (name.to_owned(), Cell::Text(it.into()))).unzip();
    Ok(Row { columns: columns.into(), cells })
}

fn json_fields(json: &str) -> Result<Row, String> {
    let object: serde_json::Map<_, _> =
        serde_json::from_str(json).map_err(|why| format!("cannot read the query's JSON: {why}"))?;
    let cell = |value| match value {
        serde_json::Value::Null => Cell::Null,
        serde_json::Value::String(text) => Cell::Text(text),
        other => Cell::Text(other.to_string()),
    };
    let (columns, cells): (Vec<_>, _) =
        object.into_iter().map(|(name, it)| (name, cell(it))).unzip();
    Ok(Row { columns: columns.into(), cells })
}
