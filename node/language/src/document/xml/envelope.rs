//! What a transport needs to put XML into an envelope, and to take it out of one.

pub use roxmltree::Node;

use super::name::InScope;
use super::write::{Writer, build};
use crate::document::encoding::Charset;
use crate::document::{Document, Form, Target, declaration};
use crate::{Limits, Name, Namespaces, Value};

/// `None` unless the document is XML.
pub fn root(document: &Document) -> Option<Node<'_, '_>> {
    Some(document.xml().ok()?.node(0))
}

/// An element as it is written.
pub fn source<'a>(element: Node<'a, 'a>) -> &'a str {
    &element.document().input_text()[element.range()]
}

/// An element as a document of its own, in UTF-8. It declares the namespaces that it has inherited.
pub fn detach(element: Node<'_, '_>, limits: &Limits) -> Result<Vec<u8>, String> {
    let prefixes = Namespaces::new();
    let mut writer = Writer::new(InScope::new(None, &prefixes), Charset::UTF_8, limits);
    writer.copy(element, true).map_err(|error| error.to_string())?;
    Ok(writer.out.utf8)
}

/// A selection of one element with elements in it, as it is written.
pub fn markup(value: &Value, limits: &Limits) -> Option<Result<String, String>> {
    let (body, ordinal) = value.as_element()?;
    let document = body.document().ok()?;
    let element = document.xml().ok()?.node(ordinal);
    (ordinal == 0 || !super::is_leaf(element))
        .then(|| detach(element, limits).map(|it| String::from_utf8_lossy(&it).into()))
}

/// An element as maps, lists and text.
pub fn content(element: Node<'_, '_>) -> Value {
    super::structure::structure(element, false)
}

/// Writes an element as `construct` writes a root, but with no XML declaration.
pub fn element(
    (namespace, name): (Option<&Name>, &str),
    content: &Value,
    prefixes: &Namespaces,
    limits: &Limits,
) -> Result<String, String> {
    let utf8 = build(
        content,
        &Target { root: Some(name), namespace, form: Form::default(), prefixes, limits },
    );
    let utf8 = utf8.map_err(|error| error.to_string())?;
    Ok(String::from_utf8_lossy(&utf8[declaration::length(&utf8)..]).trim_start().into())
}

/// Text for an element, or for an attribute in double quotes. What XML cannot hold is replaced.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            '\t' | '\n' | '\r' => escaped += &format!("&#{};", u32::from(character)),
            ' '..='\u{FFFD}' | '\u{10000}'.. => escaped.push(character),
            _ => escaped.push(char::REPLACEMENT_CHARACTER),
        }
    }
    escaped
}
