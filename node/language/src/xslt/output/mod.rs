//! Writes a result tree as `xsl:output` says. Where the specification leaves a choice, as of line
//! ends and indentation, it is the one that `xsltproc` makes.

mod html;
mod xml;

use std::fmt::Write;

use bytesize::ByteSize;

use super::tree::Node;
use crate::Name;
use crate::document::xpath::{Kind, Node as _};
use crate::document::{Charset, Payload};

/// All of a stylesheet's `xsl:output`s, merged.
#[derive(Default)]
pub(super) struct Output {
    pub(super) method: Option<Method>,
    pub(super) version: Option<String>,
    pub(super) encoding: Option<(String, Charset)>,
    pub(super) omits_declaration: bool,
    pub(super) standalone: Option<bool>,
    pub(super) doctype_public: Option<String>,
    pub(super) doctype_system: Option<String>,
    /// Each as its URI and local name.
    pub(super) cdata_elements: Vec<(Name, Name)>,
    pub(super) indents: Option<bool>,
    pub(super) media_type: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    Xml,
    Html,
    Text,
}

pub(super) fn too_large(limit: usize) -> String {
    format!("it gives over {} (--max-message)", ByteSize(limit as u64))
}

impl Output {
    /// `limit` is in bytes.
    pub(super) fn write(&self, root: Node<'_>, limit: usize) -> Result<Payload, String> {
        let (label, charset) =
            self.encoding.as_ref().map_or(("utf-8", Charset::UTF_8), |it| (&it.0, it.1));
        let text = String::with_capacity(limit.min(root.value().len() + 24 * root.size()));
        let mut writer = Writer { output: self, charset, limit, text };
        match self.method.unwrap_or_else(|| default_method(root)) {
            _ if root.first_child().is_none() => {}
            Method::Xml => writer.xml(root)?,
            Method::Html => writer.html(root)?,
            Method::Text => writer.push(root.value()),
        }
        writer.check_size()?;
        let bytes = if charset.is_utf8() {
            writer.text.into()
        } else if let Some(lacking) = writer.text.chars().find(|it| !charset.holds(*it)) {
            return Err(format!("{label} has no {lacking:?}; give xsl:output another encoding"));
        } else {
            charset.document(&writer.text).map_err(|error| error.to_string())?
        };
        Ok(Payload { bytes, charset: Some(label.into()), context: None })
    }
}

fn default_method(root: Node<'_>) -> Method {
    let first = root.children().find(|it| match it.kind() {
        Kind::Text => !it.value().trim_ascii().is_empty(),
        kind => kind == Kind::Element,
    });
    if first.is_some_and(|it| html::is_named(it, &["html"])) { Method::Html } else { Method::Xml }
}

struct Writer<'o> {
    output: &'o Output,
    charset: Charset,
    limit: usize,
    text: String,
}

impl Writer<'_> {
    /// Past the limit nothing more is written, and [`Self::check_size`] fails.
    fn push(&mut self, text: &str) {
        if self.text.len() <= self.limit {
            self.text.push_str(text);
        }
    }

    fn push_all<const N: usize>(&mut self, texts: [&str; N]) {
        texts.into_iter().for_each(|text| self.push(text));
    }

    fn check_size(&self) -> Result<(), String> {
        if self.text.len() > self.limit { Err(too_large(self.limit)) } else { Ok(()) }
    }

    /// `entity` is given each ASCII byte with what follows it. What the encoding lacks is written
    /// as a character reference.
    fn escape(&mut self, text: &str, entity: impl Fn(u8, &[u8]) -> Option<&'static str>) {
        let (bytes, mut written) = (text.as_bytes(), 0);
        for (at, byte) in bytes.iter().enumerate() {
            if let Some(entity) = entity(*byte, &bytes[at + 1..]) {
                self.encodable(&text[written..at], "", "");
                self.push(entity);
                written = at + 1;
            }
        }
        self.encodable(&text[written..], "", "");
    }

    /// Writes what the encoding lacks as a character reference, between `before` and `after`.
    fn encodable(&mut self, text: &str, before: &str, after: &str) {
        if self.charset.is_utf8() || text.is_ascii() {
            return self.push(text);
        }
        for character in text.chars() {
            if self.text.len() > self.limit {
                return;
            } else if self.charset.holds(character) {
                self.text.push(character);
            } else {
                _ = write!(self.text, "{before}&#{};{after}", u32::from(character));
            }
        }
    }

    fn text_node(&mut self, node: Node<'_>) {
        for (text, is_escaped) in node.pieces() {
            self.escape(text, |byte, _| if is_escaped { text_entity(byte) } else { None });
        }
    }

    fn doctype(&mut self, name: &str) {
        let Output { doctype_public: public, doctype_system: system, .. } = self.output;
        let keyword = match (public, system) {
            (None, None) => return,
            (None, _) => " SYSTEM",
            _ => " PUBLIC",
        };
        self.push_all(["<!DOCTYPE ", name, keyword]);
        for id in [public, system].into_iter().flatten() {
            let quote = if id.contains('"') { "'" } else { "\"" };
            self.push_all([" ", quote, id, quote]);
        }
        self.push(">\n");
    }

    /// Up to its attributes.
    fn open_tag(&mut self, element: Node<'_>) {
        self.push_all(["<", element.name().written]);
        for (prefix, uri) in element.declarations() {
            self.push_all([if prefix.is_empty() { " xmlns" } else { " xmlns:" }, prefix]);
            self.attribute_value(uri);
        }
    }

    fn attribute_value(&mut self, value: &str) {
        self.push("=\"");
        self.escape(value, |byte, _| match byte {
            b'"' => Some("&quot;"),
            b'\n' => Some("&#10;"),
            b'\t' => Some("&#9;"),
            _ => text_entity(byte),
        });
        self.push("\"");
    }

    /// A comment, or a processing instruction that ends with `end`.
    fn note(&mut self, node: Node<'_>, end: &str) {
        match (node.kind(), node.value()) {
            (Kind::Comment, text) => self.push_all(["<!--", text, "-->"]),
            (_, "") => self.push_all(["<?", node.name().written, end]),
            (_, text) => self.push_all(["<?", node.name().written, " ", text, end]),
        }
    }
}

fn text_entity(byte: u8) -> Option<&'static str> {
    match byte {
        b'<' => Some("&lt;"),
        b'>' => Some("&gt;"),
        b'&' => Some("&amp;"),
        b'\r' => Some("&#13;"),
        _ => None,
    }
}
