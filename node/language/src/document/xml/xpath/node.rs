//! What XPath needs of a tree, and the axes and node tests that follow from that.

use std::iter::successors;

use super::text::Text;
use super::tree::{Axis, Test};
use crate::Name;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Root,
    Element,
    Attribute,
    Namespace,
    Text,
    Comment,
    Instruction,
}

/// An attribute or a namespace has a parent, but is not its child and has no siblings.
pub(crate) trait Node<'a>: Copy {
    /// Sorts in document order, and is equal only for the same node.
    fn order(self) -> impl Ord;

    fn kind(self) -> Kind;

    /// Its namespace URI and local name, each empty if it has none.
    fn expanded_name(self) -> (&'a str, &'a str);

    /// Its name as the document spells it.
    fn written_name(self) -> &'a str;

    /// With the number of nodes that were visited for it.
    fn string_value(self) -> (Text<'a>, usize);

    fn root(self) -> Self;

    fn parent(self) -> Option<Self>;

    fn first_child(self) -> Option<Self>;

    fn next_sibling(self) -> Option<Self>;

    fn previous_sibling(self) -> Option<Self>;

    /// In document order, and without itself.
    fn descendants(self) -> impl DoubleEndedIterator<Item = Self>;

    fn attributes(self) -> impl Iterator<Item = Self>;

    fn namespaces(self) -> impl Iterator<Item = Self>;

    fn children(self) -> impl Iterator<Item = Self> {
        successors(self.first_child(), |node| node.next_sibling())
    }

    /// Itself, its parent, and so on to the root.
    fn lineage(self) -> impl Iterator<Item = Self> {
        successors(Some(self), |node| node.parent())
    }

    fn attribute_value(self, uri: &str, local: &str) -> Option<Text<'a>> {
        let found = self.attributes().find(|it| it.expanded_name() == (uri, local));
        found.map(|it| it.string_value().0)
    }

    /// Visits the nodes of an axis, nearest first, for as long as `visit` returns true.
    fn walk(self, axis: Axis, mut visit: impl FnMut(Self) -> bool) {
        let after = |node: Self| successors(node.next_sibling(), |it| it.next_sibling());
        let before = |node: Self| successors(node.previous_sibling(), |it| it.previous_sibling());
        match axis {
            Axis::Own => visit(self),
            Axis::Parent => self.parent().is_some_and(visit),
            Axis::Ancestor => self.lineage().skip(1).all(visit),
            Axis::AncestorOrSelf => self.lineage().all(visit),
            Axis::Child => self.children().all(visit),
            Axis::Descendant => self.descendants().all(visit),
            Axis::DescendantOrSelf => visit(self) && self.descendants().all(visit),
            Axis::FollowingSibling => after(self).all(visit),
            Axis::PrecedingSibling => before(self).all(visit),
            Axis::Attribute => self.attributes().all(visit),
            Axis::Namespace => self.namespaces().all(visit),
            Axis::Following => {
                let is_in_tag = matches!(self.kind(), Kind::Attribute | Kind::Namespace);
                let inside = self.parent().filter(|_| is_in_tag).and_then(Self::first_child);
                let inside = successors(inside, |it| it.next_sibling());
                let mut subtrees = inside.chain(self.lineage().flat_map(after));
                subtrees.all(|top| visit(top) && top.descendants().all(&mut visit))
            }
            Axis::Preceding => {
                let mut subtrees = self.lineage().flat_map(before);
                subtrees.all(|top| top.descendants().rev().all(&mut visit) && visit(top))
            }
        };
    }

    fn passes(self, test: &Test, axis: Axis) -> bool {
        let fits = |wanted: &Option<Name>, found| wanted.as_deref().is_none_or(|it| it == found);
        match test {
            Test::Node => true,
            Test::Text => self.kind() == Kind::Text,
            Test::Comment => self.kind() == Kind::Comment,
            Test::Instruction(target) => {
                self.kind() == Kind::Instruction && fits(target, self.expanded_name().1)
            }
            Test::Name { uri, local } => {
                (matches!(axis, Axis::Attribute | Axis::Namespace) || self.kind() == Kind::Element)
                    && {
                        let name = self.expanded_name();
                        fits(local, name.1) && fits(uri, name.0)
                    }
            }
        }
    }
}
