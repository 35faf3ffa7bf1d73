//! The `html` output method, for HTML 4. An element in a namespace is written as XML.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::{Writer, text_entity};
use crate::document::xpath::{Kind, Node as _};
use crate::xslt::tree::{Event, Node};

/// They have no end tag.
const VOID: &[&str] = &[
    "area", "base", "basefont", "br", "col", "embed", "frame", "hr", "img", "input", "isindex",
    "link", "meta", "param",
];
/// A line may end beside these without changing the page.
const BLOCKS: &[&str] = &[
    "address",
    "area",
    "base",
    "blockquote",
    "body",
    "caption",
    "center",
    "col",
    "colgroup",
    "dd",
    "dir",
    "div",
    "dl",
    "dt",
    "fieldset",
    "form",
    "frame",
    "frameset",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "head",
    "hr",
    "html",
    "isindex",
    "legend",
    "li",
    "link",
    "menu",
    "meta",
    "noframes",
    "noscript",
    "ol",
    "optgroup",
    "option",
    "p",
    "param",
    "pre",
    "style",
    "table",
    "tbody",
    "td",
    "tfoot",
    "th",
    "thead",
    "title",
    "tr",
    "ul",
];
/// No line is ended within these.
const PARAGRAPHS: &[&str] = &["p", "pre"];
/// These attributes are written without a value.
const FLAGS: &[&str] = &[
    "checked", "compact", "declare", "defer", "disabled", "ismap", "multiple", "nohref",
    "noresize", "noshade", "nowrap", "readonly", "selected",
];
const URI_ATTRIBUTES: &[&str] = &["href", "src", "action"];
const ESCAPED_IN_URI: &AsciiSet = &CONTROLS.add(b' ').add(b'"');

pub(super) fn is_named(node: Node<'_>, names: &[&str]) -> bool {
    let name = node.name();
    name.uri.is_empty() && names.iter().any(|it| it.eq_ignore_ascii_case(name.written))
}

impl Writer<'_> {
    pub(super) fn html(&mut self, root: Node<'_>) -> Result<(), String> {
        let output = self.output;
        let is_html_5 = output.doctype_system.as_deref() == Some("about:legacy-compat")
            || (output.doctype_system.is_none()
                && matches!(output.version.as_deref(), Some("5" | "5.0")));
        if is_html_5 && output.doctype_public.is_none() {
            self.push("<!DOCTYPE html>\n");
        } else {
            self.doctype("html");
        }
        for event in root.events() {
            match event {
                Event::Enter(node) | Event::Leave(node) if is_content_type(node) => {}
                Event::Enter(node) => match node.kind() {
                    Kind::Element => self.html_start(node),
                    Kind::Text
                        if node.parent().is_some_and(|it| is_named(it, &["script", "style"])) =>
                    {
                        self.push(node.value());
                    }
                    Kind::Text => self.text_node(node),
                    _ => self.note(node, ">"),
                },
                Event::Leave(element) => self.html_end(element),
            }
            self.check_size()?;
        }
        self.push("\n");
        Ok(())
    }

    fn html_start(&mut self, element: Node<'_>) {
        self.open_tag(element);
        element.attributes().for_each(|attribute| self.html_attribute(attribute));
        self.push(">");
        let first = element.first_child();
        if is_named(element, &["head"]) {
            let output = self.output;
            let media_type = output.media_type.as_deref().unwrap_or("text/html");
            let label = output.encoding.as_ref().map_or("UTF-8", |it| &it.0);
            let has_more = element.children().any(|it| !is_content_type(it));
            self.end_line_if(has_more);
            self.push("<meta http-equiv=\"Content-Type\" content");
            self.attribute_value(&format!("{media_type}; charset={label}"));
            self.push(">");
            self.end_line_if(has_more && first.is_some_and(is_markup));
        } else {
            self.end_line_if(has_lines(element) && first.is_some_and(is_markup));
        }
    }

    fn html_end(&mut self, element: Node<'_>) {
        if !is_named(element, VOID) {
            self.end_line_if(
                has_lines(element) && element.children().last().is_some_and(is_markup),
            );
            self.push_all(["</", element.name().written, ">"]);
        }
        let is_among_lines = element
            .parent()
            .is_some_and(|it| it.kind() == Kind::Element && !is_named(it, PARAGRAPHS));
        self.end_line_if(
            is_named(element, BLOCKS)
                && is_among_lines
                && element.next_sibling().is_some_and(is_markup),
        );
    }

    fn html_attribute(&mut self, attribute: Node<'_>) {
        self.push_all([" ", attribute.name().written]);
        if is_named(attribute, FLAGS) {
            return;
        }
        let encoded;
        let mut value = attribute.value();
        if is_named(attribute, URI_ATTRIBUTES) {
            encoded = utf8_percent_encode(value.trim_ascii_start(), ESCAPED_IN_URI).to_string();
            value = &encoded;
        }
        self.push("=\"");
        self.escape(value, |byte, rest| match (byte, rest) {
            (b'&', [b'{', ..]) => None,
            (b'"', _) => Some("&quot;"),
            _ => text_entity(byte),
        });
        self.push("\"");
    }

    fn end_line_if(&mut self, is_wanted: bool) {
        if is_wanted && self.output.indents != Some(false) {
            self.push("\n");
        }
    }
}

fn is_markup(node: Node<'_>) -> bool {
    node.kind() != Kind::Text
}

/// Whether its content goes on lines of its own.
fn has_lines(element: Node<'_>) -> bool {
    let is_head = is_named(element, &["head"]);
    let count = element.children().filter(|it| !is_content_type(*it)).take(2).count();
    is_named(element, BLOCKS) && !is_named(element, PARAGRAPHS) && count + usize::from(is_head) > 1
}

/// The stylesheet's own `<meta>` for the encoding, which gives way to one that is true.
fn is_content_type(node: Node<'_>) -> bool {
    is_named(node, &["meta"])
        && node.parent().is_some_and(|it| is_named(it, &["head"]))
        && node
            .attribute_value("", "http-equiv")
            .is_some_and(|it| it.eq_ignore_ascii_case("content-type"))
}
