//! The tree of a run's source, of its result, and of each fragment in between.
//!
//! A tree is one array in document order, so a subtree is a range of it and nothing here recurses.
//! An element's namespace declarations and attributes come right after it. The text nodes share one
//! string, so an element's string-value is a slice of that.

mod builder;
mod source;

use std::cmp::Reverse;
use std::iter::successors;
use std::ops::Range;

use roxmltree::NS_XML_URI;
use smallvec::SmallVec;

pub(super) use self::builder::Builder;
pub(super) use self::source::Reader;
use super::library::FileId;
use crate::document::xpath::{self, Kind, Namesakes, Node as _, Outcome, Text, WideIndex};

/// The root's index. The root is no sibling and no declaration, so a link to it means none.
const ROOT: u32 = 0;
/// Stands for the declaration of the prefix `xml`, which is never written. It is the index of the
/// root's first child, which no real declaration has.
const XML_PREFIX: u32 = 1;

pub(super) struct Tree<'a> {
    /// Orders the trees of a run.
    pub(super) number: u32,
    /// The file that `document()` has read it from.
    pub(super) file: Option<FileId>,
    entries: Vec<Entry<'a>>,
    text: String,
    /// Of attributes, comments and processing instructions.
    values: String,
    /// The parts of `text` that have `disable-output-escaping`, in order.
    unescaped: Vec<Range<usize>>,
    wide: WideIndex,
}

struct Entry<'a> {
    kind: Kind,
    /// For a declaration, its prefix and its URI.
    name: QName<'a>,
    parent: u32,
    /// The first entry after its subtree.
    end: u32,
    /// Its previous sibling. For a declaration, the one that came into scope before it.
    previous: u32,
    /// For an element, the last declaration that is in scope.
    scope: u32,
    /// In `text` or `values`.
    value: Range<u32>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct QName<'a> {
    pub(super) written: &'a str,
    pub(super) uri: &'a str,
    local_start: u32,
}

impl<'a> QName<'a> {
    pub(super) fn new(written: &'a str, uri: &'a str) -> Self {
        let colon = written.bytes().position(|byte| byte == b':');
        Self { written, uri, local_start: colon.map_or(0, |at| at as u32 + 1) }
    }

    pub(super) fn prefix(self) -> &'a str {
        &self.written[..self.local_start.saturating_sub(1) as usize]
    }

    pub(super) fn local(self) -> &'a str {
        &self.written[self.local_start as usize..]
    }
}

impl<'a> Tree<'a> {
    pub(super) fn root(&'a self) -> Node<'a> {
        Node { tree: self, index: ROOT, declaration: ROOT }
    }

    pub(super) fn memory(&self) -> usize {
        size_of::<Self>()
            + self.entries.capacity() * size_of::<Entry<'_>>()
            + self.unescaped.capacity() * size_of::<Range<usize>>()
            + self.text.capacity()
            + self.values.capacity()
    }

    /// Whether it holds nothing but ordinary text.
    pub(super) fn is_plain_text(&self) -> bool {
        self.unescaped.is_empty() && self.entries[1..].iter().all(|it| it.kind == Kind::Text)
    }

    pub(super) fn into_text(self) -> String {
        self.text
    }

    fn at(&self, index: u32) -> &Entry<'a> {
        &self.entries[index as usize]
    }

    /// The declarations around an element, the innermost first. One may hide a later one.
    fn scope(&self, element: u32) -> impl Iterator<Item = (u32, QName<'a>)> {
        let link = |index| (index != ROOT).then_some(index);
        successors(link(self.at(element).scope), move |it| link(self.at(*it).previous))
            .map(|index| (index, self.at(index).name))
    }

    /// The indexes of an element's declarations and attributes.
    fn tag(&self, element: u32) -> Range<u32> {
        let rest = self.entries[element as usize + 1..].iter();
        let count = rest.take_while(|it| it.parent == element && it.is_in_tag()).count();
        element + 1..element + 1 + count as u32
    }
}

impl Entry<'_> {
    fn is_in_tag(&self) -> bool {
        matches!(self.kind, Kind::Attribute | Kind::Namespace)
    }

    fn value(&self) -> Range<usize> {
        self.value.start as usize..self.value.end as usize
    }
}

#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    pub(super) tree: &'a Tree<'a>,
    index: u32,
    /// Unless it is [`ROOT`], this is the namespace node that the element at `index` has from it.
    declaration: u32,
}

/// Tells a node from all others of a run, and sorts in document order.
pub(super) type NodeId = (u32, u32, u32);

/// What a walk through a subtree meets.
pub(super) enum Event<'a> {
    /// An element's start, or any other child.
    Enter(Node<'a>),
    /// An element's end.
    Leave(Node<'a>),
}

impl<'a> Node<'a> {
    pub(super) fn id(self) -> NodeId {
        (self.tree.number, self.index, self.declaration)
    }

    /// For a namespace node, its prefix and its URI.
    pub(super) fn name(self) -> QName<'a> {
        match self.declaration {
            ROOT => self.entry().name,
            XML_PREFIX => QName::new("xml", NS_XML_URI),
            index => self.tree.at(index).name,
        }
    }

    /// Its string-value.
    pub(super) fn value(self) -> &'a str {
        match self.kind() {
            Kind::Namespace => self.name().uri,
            Kind::Root | Kind::Element | Kind::Text => &self.tree.text[self.entry().value()],
            _ => &self.tree.values[self.entry().value()],
        }
    }

    /// A text node's text, in pieces, each with whether it is to be escaped.
    pub(super) fn pieces(self) -> impl Iterator<Item = (&'a str, bool)> {
        let (Tree { text, unescaped, .. }, Range { mut start, end }) =
            (self.tree, self.entry().value());
        std::iter::from_fn(move || {
            let next = unescaped.get(unescaped.partition_point(|it| it.end <= start));
            let is_escaped = next.is_none_or(|it| it.start > start);
            let stop = next.map_or(end, |it| if is_escaped { it.start } else { it.end }).min(end);
            let piece = &text[std::mem::replace(&mut start, stop)..stop];
            (!piece.is_empty()).then_some((piece, is_escaped))
        })
    }

    /// The prefixes and URIs that an element's own tag declares.
    pub(super) fn declarations(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let all = self.tree.tag(self.index).map(|index| self.tree.at(index));
        all.filter(|it| it.kind == Kind::Namespace).map(|it| (it.name.written, it.name.uri))
    }

    /// The prefixes and URIs that are in scope on an element, but for `xml`. Its own come first.
    pub(super) fn bindings(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let mut all = self.in_scope();
        all.sort_unstable_by_key(|(index, _)| (Reverse(self.tree.at(*index).parent), *index));
        all.into_iter().map(|(_, name)| (name.written, name.uri))
    }

    /// The number of entries in its subtree.
    pub(super) fn size(self) -> usize {
        (self.entry().end - self.index) as usize
    }

    /// All that is below it, in document order.
    pub(super) fn events(self) -> impl Iterator<Item = Event<'a>> {
        successors(self.first_child().map(Event::Enter), move |event| match *event {
            Event::Enter(node) if node.kind() == Kind::Element => {
                Some(node.first_child().map_or(Event::Leave(node), Event::Enter))
            }
            Event::Enter(node) | Event::Leave(node) => node
                .next_sibling()
                .map(Event::Enter)
                .or_else(|| node.parent().filter(|it| it.index != self.index).map(Event::Leave)),
        })
    }

    /// The nodes before it in document order, the nearest first, without attributes.
    pub(super) fn earlier(self) -> impl Iterator<Item = Self> {
        let end = self.index + u32::from(self.declaration != ROOT);
        (ROOT..end).rev().map(move |index| self.at(index)).filter(|it| !it.entry().is_in_tag())
    }

    /// The elements below it that have those ordinals, counting from 0 in document order.
    pub(super) fn elements_at(self, ordinals: &[u32]) -> xpath::NodeSet<Self> {
        let all = Vec::from_iter(self.descendants().filter(|it| it.kind() == Kind::Element));
        xpath::NodeSet::sorted(ordinals.iter().map(|it| all[*it as usize]).collect())
    }

    /// An ordinary element's children are not worth counting at each step.
    pub(super) fn is_wide(self) -> bool {
        self.size() > 8 * WideIndex::NARROW_MAX
            && self.children().nth(WideIndex::NARROW_MAX).is_some()
    }

    /// Their ordinals are for [`Self::at`].
    pub(super) fn namesakes(self, local_name: &str) -> Outcome<Namesakes> {
        let elements = self.children().filter(|it| it.kind() == Kind::Element);
        self.tree.wide.namesakes(
            self.index,
            local_name,
            elements.map(|it| (it.index, it.expanded_name())),
        )
    }

    fn entry(self) -> &'a Entry<'a> {
        self.tree.at(self.index)
    }

    pub(super) fn at(self, index: u32) -> Self {
        Self { tree: self.tree, index, declaration: ROOT }
    }

    fn is_child(self) -> bool {
        !matches!(self.kind(), Kind::Root | Kind::Attribute | Kind::Namespace)
    }

    /// The declarations that apply to an element, the innermost first.
    fn in_scope(self) -> SmallVec<[(u32, QName<'a>); 8]> {
        let mut found = SmallVec::<[(u32, QName<'a>); 8]>::new();
        for (index, name) in self.tree.scope(self.index) {
            if found.iter().all(|it| it.1.written != name.written) {
                found.push((index, name));
            }
        }
        found.retain(|it| !it.1.uri.is_empty());
        found
    }
}

impl<'a> xpath::Node<'a> for Node<'a> {
    fn order(self) -> impl Ord {
        self.id()
    }

    fn kind(self) -> Kind {
        if self.declaration == ROOT { self.entry().kind } else { Kind::Namespace }
    }

    fn expanded_name(self) -> (&'a str, &'a str) {
        let name = self.name();
        (if self.declaration == ROOT { name.uri } else { "" }, name.local())
    }

    fn written_name(self) -> &'a str {
        self.name().written
    }

    fn string_value(self) -> (Text<'a>, usize) {
        (self.value().into(), 0)
    }

    fn root(self) -> Self {
        self.at(ROOT)
    }

    fn parent(self) -> Option<Self> {
        match self.kind() {
            Kind::Root => None,
            Kind::Namespace => Some(self.at(self.index)),
            _ => Some(self.at(self.entry().parent)),
        }
    }

    fn first_child(self) -> Option<Self> {
        self.descendants().next()
    }

    fn next_sibling(self) -> Option<Self> {
        let Entry { end, parent, .. } = *self.entry();
        (self.is_child() && end < self.tree.at(parent).end).then(|| self.at(end))
    }

    fn previous_sibling(self) -> Option<Self> {
        let previous = self.entry().previous;
        (self.is_child() && previous != ROOT).then(|| self.at(previous))
    }

    fn descendants(self) -> impl DoubleEndedIterator<Item = Self> {
        let end = if self.declaration == ROOT { self.entry().end } else { ROOT };
        (self.index + 1..end).map(move |index| self.at(index)).filter(|it| !it.entry().is_in_tag())
    }

    fn attributes(self) -> impl Iterator<Item = Self> {
        let tag = if self.kind() == Kind::Element { self.tree.tag(self.index) } else { 0..0 };
        tag.map(move |index| self.at(index)).filter(|it| it.kind() == Kind::Attribute)
    }

    fn namespaces(self) -> impl Iterator<Item = Self> {
        let element = (self.kind() == Kind::Element).then_some(self).into_iter();
        let declared = |it: Self| {
            [XML_PREFIX].into_iter().chain(it.in_scope().into_iter().rev().map(|it| it.0))
        };
        element.flat_map(declared).map(move |declaration| Self { declaration, ..self })
    }
}
