//! Copies parsed documents into a tree, without the white space that `xsl:strip-space` names.

use roxmltree::{NS_XML_URI, Node, NodeType};

use super::{Builder, QName, Tree};
use crate::document::Xml;
use crate::document::xpath::{Kind, Test};
use crate::xslt::WRAPPER;

pub(in crate::xslt) struct Reader<'a> {
    builder: Builder<'a>,
    spaces: &'a [(Test, bool)],
}

impl<'a> Reader<'a> {
    pub(in crate::xslt) fn new(spaces: &'a [(Test, bool)]) -> Self {
        Self { builder: Builder::new(), spaces }
    }

    pub(in crate::xslt) fn one(mut self, xml: &'a Xml) -> Tree<'a> {
        self.document(xml);
        self.builder.finish()
    }

    /// Each part comes with the name of the element that is put around it.
    pub(in crate::xslt) fn wrapped(
        mut self,
        parts: impl Iterator<Item = (&'a str, &'a Xml)>,
    ) -> Tree<'a> {
        self.builder.start_element(QName::new("ns0:Root", WRAPPER), []);
        for (name, xml) in parts {
            self.builder.start_element(QName::new(name, ""), []);
            self.document(xml);
            self.builder.end_element();
        }
        self.builder.end_element();
        self.builder.finish()
    }

    fn document(&mut self, xml: &'a Xml) {
        let document = xml.node(0).document();
        let nodes = document.descendants().len();
        // A guess at its attributes and its text, which saves growing.
        self.builder.reserve(nodes + nodes / 4, document.input_text().len() / 2);
        self.children(document.root(), false);
    }

    /// It recurses no deeper than a document may nest.
    fn children(&mut self, parent: Node<'a, 'a>, mut is_preserved: bool) {
        if let Some(space) = parent.attribute((NS_XML_URI, "space")) {
            is_preserved = space == "preserve";
        }
        let strips = !is_preserved && self.strips(parent);
        for node in parent.children() {
            match (node.node_type(), node.pi()) {
                (NodeType::Element, _) => {
                    self.start_tag(node, parent);
                    self.children(node, is_preserved);
                    self.builder.end_element();
                }
                (_, Some(it)) => {
                    self.builder.note(Kind::Instruction, it.target, it.value.unwrap_or_default())
                }
                (NodeType::Comment, _) => {
                    self.builder.note(Kind::Comment, "", node.text().unwrap_or_default())
                }
                _ => {
                    let text = node.text().filter(|it| !strips || !it.trim_ascii().is_empty());
                    self.builder.text(text.unwrap_or_default(), true);
                }
            }
        }
    }

    fn start_tag(&mut self, element: Node<'a, 'a>, parent: Node<'a, 'a>) {
        // An element that declares nothing shares the list of its parent.
        let is_inherited = element
            .namespaces()
            .map(std::ptr::from_ref)
            .eq(parent.namespaces().map(std::ptr::from_ref));
        let namespaces = element.namespaces().take_while(|_| !is_inherited);
        let uri = element.tag_name().namespace().unwrap_or_default();
        self.builder.start_element(
            QName::new(Xml::written_name(element), uri),
            namespaces.map(|it| (it.name().unwrap_or_default(), it.uri())),
        );
        for attribute in element.attributes() {
            let written = &element.document().input_text()[attribute.range_qname()];
            let name = QName::new(written, attribute.namespace().unwrap_or_default());
            self.builder.new_attribute(name, attribute.value());
        }
    }

    fn strips(&self, element: Node<'_, '_>) -> bool {
        let fits = |test: &Test| {
            let (Test::Name { uri, local }, name) = (test, element.tag_name()) else {
                return false;
            };
            local.as_deref().is_none_or(|it| it == name.name())
                && uri.as_deref().is_none_or(|it| it == name.namespace().unwrap_or_default())
        };
        self.spaces.iter().rfind(|it| fits(&it.0)).is_some_and(|it| it.1)
    }
}
