//! XPath's nodes, which unlike the tree's include attributes and namespaces, and its axes.

use std::iter::{empty, once};

use roxmltree::{Attribute, NS_XML_URI, Node};

use super::super::attribute_name;
use super::super::scan::StartTag;
use super::tree::{Axis, Test};

#[derive(Clone, Copy)]
pub(super) struct Point<'a> {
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
    /// Sorts in document order.
    pub(super) fn order(&self) -> impl Ord + use<> {
        (self.owner.id().get(), self.part)
    }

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

    /// Its namespace URI and local name, each empty if it has none.
    pub(super) fn expanded_name(self) -> (&'a str, &'a str) {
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

    /// Its name as the document spells it.
    pub(super) fn written_name(self) -> &'a str {
        match (self.attribute(), self.node()) {
            (Some(attribute), _) => attribute_name(self.owner, &attribute),
            (_, Some(node)) if node.is_element() => StartTag::of(node).name,
            _ => self.expanded_name().1,
        }
    }

    /// Its string-value, unless that is made of its descendants' text.
    pub(super) fn own_text(self) -> Option<&'a str> {
        match self.part {
            Part::Attribute(_) => self.attribute().map(|attribute| attribute.value()),
            Part::Namespace(_) => self.namespace().map(|(_, uri)| uri),
            Part::Whole if self.owner.is_element() || self.owner.is_root() => None,
            Part::Whole => {
                Some(self.owner.pi().map_or(self.owner.text(), |it| it.value).unwrap_or_default())
            }
        }
    }

    pub(super) fn passes(self, test: &Test, axis: Axis) -> bool {
        let is = |kind: fn(&Node<'a, 'a>) -> bool| self.node().as_ref().is_some_and(kind);
        let fits = |wanted: &Option<_>, found: &str| {
            Option::<crate::Name>::as_deref(wanted).is_none_or(|wanted| wanted == found)
        };
        match test {
            Test::Node => true,
            Test::Text => is(Node::is_text),
            Test::Comment => is(Node::is_comment),
            Test::Instruction(target) => is(Node::is_pi) && fits(target, self.expanded_name().1),
            Test::Name { uri, local } => {
                let name = self.expanded_name();
                (matches!(axis, Axis::Attribute | Axis::Namespace) || is(Node::is_element))
                    && fits(local, name.1)
                    && fits(uri, name.0)
            }
        }
    }

    /// Nearest first.
    pub(super) fn along(self, axis: Axis) -> Box<dyn Iterator<Item = Self> + 'a> {
        fn points<'a>(
            nodes: impl Iterator<Item = Node<'a, 'a>> + 'a,
        ) -> Box<dyn Iterator<Item = Point<'a>> + 'a> {
            Box::new(nodes.map(Point::from))
        }
        let (owner, is_whole) = (self.owner, self.part == Part::Whole);
        let parts = |count: usize, part: fn(u16) -> Part| {
            Box::new((0..count as u16).map(move |index| Self { owner, part: part(index) }))
        };
        match axis {
            Axis::Own => Box::new(once(self)),
            Axis::Parent => Box::new(self.along(Axis::Ancestor).take(1)),
            Axis::Ancestor => points(owner.ancestors().skip(is_whole.into())),
            Axis::AncestorOrSelf => Box::new(once(self).chain(self.along(Axis::Ancestor))),
            Axis::DescendantOrSelf => Box::new(once(self).chain(self.along(Axis::Descendant))),
            Axis::Following => {
                let inside = owner.descendants().skip(1).take_while(move |_| !is_whole);
                let after = owner.ancestors().flat_map(|node| node.next_siblings().skip(1));
                points(inside.chain(after.flat_map(|node| node.descendants())))
            }
            Axis::Preceding => {
                let before = owner.ancestors().flat_map(|node| node.prev_siblings().skip(1));
                points(before.flat_map(|node| node.descendants().rev()))
            }
            _ if !is_whole => Box::new(empty()),
            Axis::Child => points(owner.children()),
            Axis::Descendant => points(owner.descendants().skip(1)),
            Axis::FollowingSibling => points(owner.next_siblings().skip(1)),
            Axis::PrecedingSibling => points(owner.prev_siblings().skip(1)),
            Axis::Attribute => parts(owner.attributes().len(), Part::Attribute),
            Axis::Namespace if owner.is_element() => {
                parts(namespaces(owner).count(), Part::Namespace)
            }
            Axis::Namespace => Box::new(empty()),
        }
    }
}

/// Each prefix in scope, with its URI.
fn namespaces<'a>(element: Node<'a, 'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
    let declared = element.namespaces().map(|it| (it.name().unwrap_or_default(), it.uri()));
    once(("xml", NS_XML_URI)).chain(declared.filter(|(_, uri)| !uri.is_empty()))
}
