//! Writes rows as JSON or XML.

use fermata_language::transport::Options;
use fermata_language::{Document, Format, Limits, XmlRoot, envelope};

use super::cell::{Cell, Row};

/// SQL Server gives the result of FOR XML and FOR JSON in pieces, under these names.
pub(super) const FOR_XML: &str = "XML_F52E2B61-18A1-11d1-B105-00805F49916B";
const FOR_JSON: &str = "JSON_F52E2B61-18A1-11d1-B105-00805F49916B";

/// How a row is written.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Layout {
    Json,
    Xml(XmlRoot),
}

/// What a statement has given back.
#[derive(Default)]
pub(super) struct Answer {
    pub(super) rows: Vec<Row>,
    pub(super) output: Option<Row>,
    pub(super) count: u64,
}

impl Layout {
    /// By the first of the types under `key`. If there are none, XML only if all types are.
    pub(super) fn of(options: &Options<'_, '_>, key: &str) -> Self {
        let is_xml = |it: &&fermata_language::MessageType| it.format == Format::Xml;
        let any =
            || options.all_types().next().filter(|_| options.all_types().all(|it| is_xml(&it)));
        match options.types(key).next().or_else(any).filter(is_xml) {
            Some(it) => Self::Xml(it.xml_root()),
            None => Self::Json,
        }
    }

    /// `Err` has the row as JSON, if XML cannot hold it.
    pub(super) fn row(&self, row: &Row) -> Result<String, (String, String)> {
        match self {
            Self::Json => Ok(json(row)),
            Self::Xml(_) => {
                elements(row).map(|it| self.in_root("Row", &it)).map_err(|why| (json(row), why))
            }
        }
    }

    pub(super) fn answer(&self, Answer { rows, output, count }: &Answer) -> Result<String, String> {
        let written = || String::from_iter(rows.iter().map(|it| it.cells[0].text()));
        let is_written = |by: &dyn Fn(&Row) -> bool| !rows.is_empty() && rows.iter().all(by);
        if *self == Self::Json {
            let rows = match is_written(&is_json).then(written) {
                Some(list) if list.starts_with('[') => list,
                Some(object) => format!("[{object}]"),
                None => format!("[{}]", Vec::from_iter(rows.iter().map(json)).join(",")),
            };
            let output = output.as_ref().map_or("{}".into(), json);
            return Ok(format!("{{\"rows\":{rows},\"output\":{output},\"count\":{count}}}"));
        }
        if is_written(&is_xml) {
            let written = written();
            let is_whole = Document::read(Format::Xml, written.clone().into(), &Limits::default()).is_ok_and(|it| {
                let name = envelope::root(&it).map(|it| it.tag_name().name());
                matches!(self, Self::Xml(XmlRoot { name: root, .. }) if root.is_none() || root.as_deref() == name)
            });
            return Ok(if is_whole { written } else { self.in_root("Answer", &written) });
        }
        let mut content = String::new();
        for (name, row) in
            rows.iter().map(|it| ("row", it)).chain(output.iter().map(|it| ("output", it)))
        {
            content += &format!("<{name}>{}</{name}>", elements(row)?);
        }
        Ok(self.in_root("Answer", &format!("{content}<count>{count}</count>")))
    }

    fn in_root(&self, default: &str, content: &str) -> String {
        let Self::Xml(XmlRoot { name, namespace, has_unqualified_children }) = self else {
            return content.into();
        };
        let root = name.as_deref().unwrap_or(default);
        // With a prefix, the root leaves its children in no namespace.
        let (root, declaration) = match *has_unqualified_children && namespace.is_some() {
            true => (format!("ns0:{root}"), "xmlns:ns0"),
            false => (root.into(), "xmlns"),
        };
        let namespace =
            namespace.as_ref().map(|it| format!(" {declaration}=\"{}\"", envelope::escape(it)));
        let nil = content
            .contains("xsi:nil")
            .then_some(" xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\"");
        format!(
            "<{root}{}{}>{content}</{root}>",
            namespace.unwrap_or_default(),
            nil.unwrap_or_default()
        )
    }
}

fn json(row: &Row) -> String {
    let field = |(name, cell): (&String, &Cell)| {
        format!("{}:{}", serde_json::Value::from(&**name), cell.to_json())
    };
    format!("{{{}}}", Vec::from_iter(row.columns.iter().zip(&row.cells).map(field)).join(","))
}

fn elements(row: &Row) -> Result<String, String> {
    let mut xml = String::new();
    for (column, cell) in row.columns.iter().zip(&row.cells) {
        let name = element_name(column);
        for cell in if let Cell::List(items) = cell { items } else { std::slice::from_ref(cell) } {
            let text = cell.text();
            let is_foreign = |it| matches!(it, '\0'..='\u{8}' | '\u{B}' | '\u{C}' | '\u{E}'..='\u{1F}' | '\u{FFFE}' | '\u{FFFF}');
            if let Some(foreign) = text.chars().find(|it| is_foreign(*it)) {
                return Err(format!(
                    "the column {column} holds {foreign:?}, which XML cannot hold"
                ));
            }
            xml += &match cell {
                Cell::Null => format!("<{name} xsi:nil=\"true\"/>"),
                Cell::Xml(markup) => format!("<{name}>{}</{name}>", without_declaration(markup)),
                _ => format!("<{name}>{}</{name}>", envelope::escape(&text)),
            };
        }
    }
    Ok(xml)
}

/// What a name cannot hold is escaped as SQL does it, as in `Unit_x0020_price`.
fn element_name(column: &str) -> String {
    let character = |(at, it): (usize, char)| {
        let is_letter = it.is_ascii_alphabetic() || (it.is_alphabetic() && it >= '\u{C0}');
        match is_letter || it == '_' || (at > 0 && (it.is_ascii_digit() || it == '-' || it == '.'))
        {
            true => it.to_string(),
            false => format!("_x{:04X}_", u32::from(it)),
        }
    };
    column.char_indices().map(character).collect()
}

pub(super) fn without_declaration(xml: &str) -> &str {
    xml.strip_prefix("<?xml ").and_then(|it| it.split_once("?>")).map_or(xml, |(_, rest)| rest)
}

/// Babelfish calls the text of FOR XML `xml`.
pub(super) fn is_xml(row: &Row) -> bool {
    *row.columns == [FOR_XML] || *row.columns == ["xml"] || matches!(row.cells[..], [Cell::Xml(_)])
}

pub(super) fn is_json(row: &Row) -> bool {
    *row.columns == [FOR_JSON]
}
