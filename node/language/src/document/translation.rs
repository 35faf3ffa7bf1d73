//! Formats that are not XML, but are read as an XML tree and written from one.

use bytes::Bytes;
use roxmltree::Node;

use super::codec::{Edit, Target, Translation};
use super::encoding::Charset;
use super::{Document, Format, WriteError, declaration, excerpt, xml};
use crate::{Limits, Namespaces, Value, did_you_mean};

/// The XML form of a document may be this many times its size, since names take more than values.
const GROWTH_MAX: usize = 32;
const XML_BYTES_ALWAYS_ALLOWED: usize = 64 << 20;

fn xml_bytes_max(size: usize) -> usize {
    size.saturating_mul(GROWTH_MAX).max(XML_BYTES_ALWAYS_ALLOWED)
}

/// The limits for the XML form of a document that is within `limits`.
pub(crate) fn xml_limits(limits: &Limits) -> Limits {
    Limits { message_bytes: xml_bytes_max(limits.message_bytes), ..limits.clone() }
}

/// [`Codec::write`](super::codec::Codec::write), by way of XML.
pub(super) fn write(
    translation: &dyn Translation,
    value: &Value,
    target: &Target<'_>,
) -> Result<Bytes, WriteError> {
    let (root, limits) = (Some(translation.root()), &xml_limits(target.limits));
    let built = xml::build(value, &Target { root, namespace: None, limits, ..*target })?;
    write_xml(translation, built.into(), limits)
}

/// The document that the edit of its XML form leads to, written anew.
pub(super) fn edit(translation: &dyn Translation, edit: &Edit<'_>) -> Result<Bytes, WriteError> {
    let (before, limits) = (edit.document.xml()?.source(), &xml_limits(edit.limits));
    let splice = xml::edit(&Edit { limits, ..*edit }, Charset::UTF_8)?;
    let after = [&before[..splice.range.start], &splice.utf8, &before[splice.range.end..]].concat();
    write_xml(translation, after.into(), limits)
}

fn write_xml(
    translation: &dyn Translation,
    xml: Bytes,
    limits: &Limits,
) -> Result<Bytes, WriteError> {
    translation.write_tree(Document::read(Format::Xml, xml, limits)?.xml()?.node(0))
}

impl Document {
    /// A document of `format` from its XML form.
    pub(crate) fn from_xml(
        format: &Format,
        xml: &Self,
        limits: &Limits,
    ) -> Result<Self, WriteError> {
        let Some(translation) = format.codec().translation() else { return Ok(xml.clone()) };
        let bytes = translation.write_tree(xml.xml()?.node(0))?;
        Ok(Self::read(format.clone(), bytes, limits)?)
    }

    /// The XML that it is read as, with no white space between elements, unless it is XML itself
    /// or has no such form.
    pub fn xml_form(&self) -> Option<Bytes> {
        self.format().codec().translation()?;
        Some(self.xml().ok()?.source().clone())
    }

    /// The line and the column where an element of its tree starts.
    pub(crate) fn position_of(&self, element: Node<'_, '_>) -> Option<(u32, u32)> {
        let Some(translation) = self.format().codec().translation() else {
            return Some(xml::Xml::position(element));
        };
        let (decoded, ordinal) = (self.decoded().ok()?, self.xml().ok()?.ordinal(element));
        let offset = *translation.element_offsets(decoded.text()).get(ordinal as usize)?;
        Some(super::error::position_after(&decoded.utf8[..offset]))
    }
}

/// Puts each element of an [XML form](Document::xml_form) on a line of its own.
pub fn indented(xml: &[u8], mut write: impl FnMut(&[u8])) {
    const INDENT: &[u8] = b"\n                                                                ";
    let (mut depth, mut written) = (0_usize, declaration::length(xml));
    let mut is_within_leaf = false;
    for start in memchr::memchr_iter(b'<', xml) {
        let is_end = xml[start + 1] == b'/';
        depth -= usize::from(is_end);
        if start > written && !(is_end && is_within_leaf) {
            write(&xml[written..start]);
            write(&INDENT[..INDENT.len().min(1 + 2 * depth)]);
            written = start;
        }
        is_within_leaf = !is_end && xml[start + 1] != b'?';
        depth += usize::from(is_within_leaf);
    }
    write(&xml[written..]);
    write(b"\n");
}

/// The XML form of a document, as it is made. It is well formed if each name is a valid one.
pub(super) struct XmlText {
    pub(super) text: String,
    limit: usize,
}

impl XmlText {
    /// For a document of this many bytes.
    pub(super) fn new(size: usize) -> Self {
        Self { text: String::with_capacity(size.min(8 << 20) * 4), limit: xml_bytes_max(size) }
    }

    /// `start` is the name, and any declarations of namespaces.
    pub(super) fn open(&mut self, start: &str) {
        self.text.push('<');
        self.text.push_str(start);
        self.text.push('>');
    }

    pub(super) fn close(&mut self, name: &str) {
        self.text.push_str("</");
        self.text.push_str(name);
        self.text.push('>');
    }

    pub(super) fn leaf(&mut self, name: &str, value: &str) -> Result<(), String> {
        self.open(name);
        escape(value, false, &mut self.text)?;
        self.close(name);
        self.check_size()
    }

    /// Adds an attribute to the start tag whose `>` is at `tag_end`. Returns how far that has moved.
    pub(super) fn attribute(
        &mut self,
        tag_end: usize,
        name: &str,
        value: &str,
    ) -> Result<usize, String> {
        let mut attribute = format!(" {name}=\"");
        escape(value, true, &mut attribute)?;
        attribute.push('"');
        self.text.insert_str(tag_end, &attribute);
        Ok(attribute.len())
    }

    pub(super) fn check_size(&self) -> Result<(), String> {
        if self.text.len() > self.limit {
            return Err(format!("as XML, the document would be over {GROWTH_MAX} times its size"));
        }
        Ok(())
    }
}

/// Any line break becomes LF, as it does in XML.
fn escape(value: &str, is_attribute: bool, xml: &mut String) -> Result<(), String> {
    // 0xEF starts U+FFFE and U+FFFF, which XML lacks.
    if !value.bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'&' | b'<' | b'>' | 0xEF)) {
        xml.push_str(value);
        return Ok(());
    }
    let mut characters = value.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '&' => xml.push_str("&amp;"),
            '<' => xml.push_str("&lt;"),
            '>' => xml.push_str("&gt;"),
            '"' if is_attribute => xml.push_str("&quot;"),
            '\r' if characters.peek() == Some(&'\n') => {}
            '\r' | '\n' => xml.push_str(if is_attribute { "&#10;" } else { "\n" }),
            '\t' if is_attribute => xml.push_str("&#9;"),
            '\t' | ' '..='\u{FFFD}' | '\u{10000}'.. => xml.push(character),
            _ => {
                let code = u32::from(character);
                return Err(format!(
                    "it holds the control character U+{code:04X}, which no message may"
                ));
            }
        }
    }
    Ok(())
}

/// Gives prefixes to the namespaces of a tree, which its root declares.
#[derive(Default)]
pub(super) struct Prefixes(Namespaces);

impl Prefixes {
    pub(super) fn qualify(&mut self, namespace: &str, name: &str) -> String {
        if namespace.is_empty() {
            return name.into();
        }
        let next = format!("ns{}", self.0.len());
        format!("{}:{name}", self.0.entry(namespace.into()).or_insert_with(|| next.into()))
    }

    /// What follows the root's name.
    pub(super) fn declarations(&self) -> String {
        let declare = |(uri, prefix): (&crate::Name, _)| {
            format!(" xmlns:{prefix}=\"{}\"", xml::envelope::escape(uri))
        };
        self.0.iter().map(declare).collect()
    }
}

/// The elements in one that may hold nothing else.
pub(super) fn elements_in<'a>(parent: Node<'a, 'a>) -> Result<Vec<Node<'a, 'a>>, WriteError> {
    let mut texts = parent.children().filter(Node::is_text).filter_map(|it| it.text());
    match texts.find(|it| !it.trim().is_empty()) {
        Some(text) => {
            let why =
                format!("it has parts, so it cannot hold the text {:?}", excerpt(text.trim()));
            Err(fault(parent, why))
        }
        None => Ok(parent.children().filter(Node::is_element).collect()),
    }
}

/// The text of an element that may hold nothing else.
pub(super) fn value_of(element: Node<'_, '_>) -> Result<String, WriteError> {
    if let Some(child) = element.first_element_child() {
        let why = format!("it is a single value, so it cannot hold {}", excerpt(local_name(child)));
        return Err(fault(element, why));
    }
    expect_attributes(element, std::iter::empty())?;
    Ok(element.children().filter(Node::is_text).filter_map(|it| it.text()).collect())
}

/// Refuses an attribute that would be lost.
pub(super) fn expect_attributes<'a>(
    element: Node<'_, '_>,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Result<(), WriteError> {
    const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";
    let mut own = element.attributes().filter(|it| it.namespace() != Some(XSI));
    match own.find(|it| known.clone().all(|name| name != it.name())) {
        Some(it) => Err(fault(element, format!("it has no attribute {}", excerpt(it.name())))),
        None => Ok(()),
    }
}

/// The error for an element that nothing in its parent stands for.
pub(super) fn no_place<'a>(
    element: Node<'_, '_>,
    known: impl Iterator<Item = &'a str> + Clone,
) -> WriteError {
    let name = local_name(element);
    let why = match did_you_mean(name, known.clone()) {
        _ if known.clone().any(|it| it == name) => {
            "there is no place for it here, or for this many".into()
        }
        Some(near) => format!("there is no such part; did you mean {near}?"),
        None => "there is no such part".into(),
    };
    fault(element, why)
}

pub(super) fn local_name<'a>(element: Node<'a, '_>) -> &'a str {
    element.tag_name().name()
}

/// An error that names an element as an expression would: `body.Line[2].Amount`.
pub(super) fn fault(element: Node<'_, '_>, why: impl std::fmt::Display) -> WriteError {
    let step = |node: Node<'_, '_>| {
        let is_namesake =
            |it: &Node<'_, '_>| it.is_element() && local_name(*it) == local_name(node);
        let before = node.prev_siblings().skip(1).filter(is_namesake).count();
        match before > 0 || node.next_siblings().skip(1).any(|it| is_namesake(&it)) {
            true => format!(".{}[{before}]", excerpt(local_name(node))),
            false => format!(".{}", excerpt(local_name(node))),
        }
    };
    let steps =
        Vec::from_iter(element.ancestors().filter(|it| it.parent_element().is_some()).map(step));
    WriteError::Document(format!("body{}: {why}", String::from_iter(steps.into_iter().rev())))
}
