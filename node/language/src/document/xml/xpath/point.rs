//! XPath's nodes in a parsed document, which unlike the tree's include attributes and namespaces.

use std::borrow::Cow;
use std::iter::once;

use roxmltree::{Attribute, NS_XML_URI, Node, NodeType};

use super::super::attribute_name;
use super::super::scan::StartTag;
use super::node::{self, Kind};
use super::text::Text;

#[derive(Clone, Copy)]
pub(crate) struct Point<'a> {
    /// The node, or the element that has it.
    pub(super) owner: Node<'a, 'a>,
    part: Part,
}

/// In document order. A scan before parsing has bounded both counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Whole,
    Namespace(u16),
    Attribute(u16),
}

impl<'a> From<Node<'a, 'a>> for Point<'a> {
    fn from(owner: Node<'a, 'a>) -> Self {
        Self { owner, part: Part::Whole }
    }
}

impl<'a> Point<'a> {
    pub(super) fn node(self) -> Option<Node<'a, 'a>> {
        (self.part == Part::Whole).then_some(self.owner)
    }

    pub(super) fn attribute(self) -> Option<Attribute<'a, 'a>> {
        let Part::Attribute(index) = self.part else { return None };
        self.owner.attributes().nth(index.into())
    }

    fn namespace(self) -> Option<(&'a str, &'a str)> {
        let Part::Namespace(index) = self.part else { return None };
        namespaces(self.owner).nth(index.into())
    }

    fn parts(self, count: usize, part: fn(u16) -> Part) -> impl Iterator<Item = Self> {
        let count = if self.node().is_some_and(|it| it.is_element()) { count as u16 } else { 0 };
        (0..count).map(move |index| Self { owner: self.owner, part: part(index) })
    }
}

impl<'a> node::Node<'a> for Point<'a> {
    fn order(self) -> impl Ord {
        (self.owner.id().get(), self.part)
    }

    fn kind(self) -> Kind {
        match (self.part, self.owner.node_type()) {
            (Part::Namespace(_), _) => Kind::Namespace,
            (Part::Attribute(_), _) => Kind::Attribute,
            (_, NodeType::Root) => Kind::Root,
            (_, NodeType::Element) => Kind::Element,
            (_, NodeType::PI) => Kind::Instruction,
            (_, NodeType::Comment) => Kind::Comment,
            (_, NodeType::Text) => Kind::Text,
        }
    }

    fn expanded_name(self) -> (&'a str, &'a str) {
        if let Some(attribute) = self.attribute() {
            (attribute.namespace().unwrap_or_default(), attribute.name())
        } else if let Some((prefix, _)) = self.namespace() {
            ("", prefix)
        } else if let Some(instruction) = self.owner.pi() {
            ("", instruction.target)
        } else {
            let name = self.owner.tag_name();
            (name.namespace().unwrap_or_default(), name.name())
        }
    }

    fn written_name(self) -> &'a str {
        match (self.attribute(), self.node()) {
            (Some(attribute), _) => attribute_name(self.owner, &attribute),
            (_, Some(node)) if node.is_element() => StartTag::of(node).name,
            _ => self.expanded_name().1,
        }
    }

    fn string_value(self) -> (Text<'a>, usize) {
        let own = match self.kind() {
            Kind::Root | Kind::Element => {
                let nodes = self.owner.descendants();
                let visited = nodes.len();
                let texts = nodes.filter(Node::is_text).filter_map(|node| node.text());
                return (texts.fold(Cow::from(""), |whole, text| whole + text).into(), visited);
            }
            Kind::Attribute => self.attribute().map(|attribute| attribute.value()),
            Kind::Namespace => self.namespace().map(|(_, uri)| uri),
            Kind::Instruction => self.owner.pi().and_then(|it| it.value),
            Kind::Text | Kind::Comment => self.owner.text(),
        };
        (own.unwrap_or_default().into(), 0)
    }

    fn root(self) -> Self {
        self.owner.document().root().into()
    }

    fn parent(self) -> Option<Self> {
        self.node().map_or(Some(self.owner), |node| node.parent()).map(Self::from)
    }

    fn first_child(self) -> Option<Self> {
        self.node()?.first_child().map(Self::from)
    }

    fn next_sibling(self) -> Option<Self> {
        self.node()?.next_sibling().map(Self::from)
    }

    fn previous_sibling(self) -> Option<Self> {
        self.node()?.prev_sibling().map(Self::from)
    }

    fn descendants(self) -> impl DoubleEndedIterator<Item = Self> {
        self.node().into_iter().flat_map(|node| node.descendants().skip(1)).map(Self::from)
    }

    fn attributes(self) -> impl Iterator<Item = Self> {
        self.parts(self.owner.attributes().len(), Part::Attribute)
    }

    fn namespaces(self) -> impl Iterator<Item = Self> {
        self.parts(namespaces(self.owner).count(), Part::Namespace)
    }
}

/// Each prefix in scope, with its URI.
fn namespaces<'a>(element: Node<'a, 'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
    let declared = element.namespaces().map(|it| (it.name().unwrap_or_default(), it.uri()));
    once(("xml", NS_XML_URI)).chain(declared.filter(|(_, uri)| !uri.is_empty()))
}
