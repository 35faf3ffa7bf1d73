//! The `xml` output method.

use super::Writer;
use crate::document::xpath::{Kind, Node as _};
use crate::xslt::tree::{Event, Node};

/// Deeper elements are indented no further, so the output stays linear in the tree.
const INDENTS_MAX: usize = 30;

impl Writer<'_> {
    pub(super) fn xml(&mut self, root: Node<'_>) -> Result<(), String> {
        self.declaration();
        let first = root.children().find(|it| it.kind() == Kind::Element);
        if let Some(first) = first.filter(|_| self.output.doctype_system.is_some()) {
            self.doctype(first.name().written);
        }
        let (indents, ends_lines) =
            (self.output.indents == Some(true), self.output.indents != Some(false));
        // How many elements are open, and how many of them, from the outermost, hold no text.
        let (mut depth, mut indented) = (0, 0);
        for event in root.events() {
            match event {
                Event::Enter(node) => {
                    if depth > 0 && indented == depth {
                        self.new_line(depth);
                    }
                    match node.kind() {
                        Kind::Element => {
                            self.start_tag(node);
                            let has_no_text = || node.children().all(|it| it.kind() != Kind::Text);
                            indented += usize::from(indents && indented == depth && has_no_text());
                            depth += 1;
                        }
                        Kind::Text if self.is_cdata(node) => self.cdata(node),
                        Kind::Text => self.text_node(node),
                        _ => self.note(node, "?>"),
                    }
                    let is_top_comment = depth == 0 && node.kind() == Kind::Comment;
                    if is_top_comment && ends_lines && node.next_sibling().is_some() {
                        self.push("\n");
                    }
                }
                Event::Leave(element) => {
                    if element.first_child().is_some() {
                        if indented == depth {
                            self.new_line(depth - 1);
                        }
                        self.push_all(["</", element.name().written, ">"]);
                    }
                    depth -= 1;
                    indented = indented.min(depth);
                }
            }
            self.check_size()?;
        }
        self.push(if ends_lines { "\n" } else { "" });
        Ok(())
    }

    fn declaration(&mut self) {
        let output = self.output;
        if output.omits_declaration {
            return;
        }
        self.push_all(["<?xml version=\"", output.version.as_deref().unwrap_or("1.0"), "\""]);
        if let Some((label, _)) = &output.encoding {
            self.push_all([" encoding=\"", label, "\""]);
        }
        if let Some(is_standalone) = output.standalone {
            self.push_all([" standalone=\"", if is_standalone { "yes" } else { "no" }, "\""]);
        }
        self.push("?>\n");
    }

    fn new_line(&mut self, depth: usize) {
        self.push("\n");
        (0..depth.min(INDENTS_MAX)).for_each(|_| self.push("  "));
    }

    fn start_tag(&mut self, element: Node<'_>) {
        self.open_tag(element);
        for attribute in element.attributes() {
            self.push_all([" ", attribute.name().written]);
            self.attribute_value(attribute.value());
        }
        self.push(if element.first_child().is_some() { ">" } else { "/>" });
    }

    fn is_cdata(&self, text: Node<'_>) -> bool {
        let mut names = self.output.cdata_elements.iter();
        names.any(|(uri, local)| text.parent().is_some_and(|it| it.expanded_name() == (uri, local)))
    }

    fn cdata(&mut self, node: Node<'_>) {
        for (text, is_escaped) in node.pieces() {
            if is_escaped {
                self.push("<![CDATA[");
                self.encodable(&text.replace("]]>", "]]]]><![CDATA[>"), "]]>", "<![CDATA[");
                self.push("]]>");
            } else {
                self.encodable(text, "", "");
            }
        }
    }
}
