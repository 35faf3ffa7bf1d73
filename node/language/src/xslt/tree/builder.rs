//! Builds a tree in document order.
//!
//! Invariant: each name's prefix is declared for its URI, and nothing is declared that is in scope
//! already. So a tree can be written as it is.

use roxmltree::NS_XML_URI;

use super::{Entry, Event, Node, QName, ROOT, Tree};
use crate::document::excerpt;
use crate::document::xpath::{Kind, Node as _};

pub(in crate::xslt) struct Builder<'a> {
    tree: Tree<'a>,
    /// The element that is being filled, or the root.
    open: u32,
    /// Its last child so far.
    last: u32,
    /// No more than what the tags so far take when they are written.
    markup_bytes: usize,
}

impl<'a> Builder<'a> {
    pub(in crate::xslt) fn new() -> Self {
        let tree = Tree {
            number: 0,
            file: None,
            entries: Vec::new(),
            text: String::new(),
            values: String::new(),
            unescaped: Vec::new(),
            wide: Default::default(),
        };
        let mut builder = Self { tree, open: ROOT, last: ROOT, markup_bytes: 0 };
        builder.push(Kind::Root, QName::default(), ROOT);
        builder
    }

    /// Makes room for that many more nodes, and bytes of text.
    pub(in crate::xslt) fn reserve(&mut self, nodes: usize, text: usize) {
        self.tree.entries.reserve(nodes);
        self.tree.text.reserve(text);
    }

    pub(in crate::xslt) fn finish(mut self) -> Tree<'a> {
        self.end_element();
        self.tree
    }

    pub(in crate::xslt) fn memory(&self) -> usize {
        self.tree.memory()
    }

    /// No more than the bytes of its text, and of its markup, when they are written.
    pub(in crate::xslt) fn written_bytes(&self) -> (usize, usize) {
        (self.tree.text.len(), self.markup_bytes)
    }

    /// `namespaces` are prefixes with their URIs, each prefix once.
    pub(in crate::xslt) fn start_element(
        &mut self,
        name: QName<'a>,
        namespaces: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) {
        let element = self.push_child(Kind::Element, name);
        (self.open, self.last) = (element, ROOT);
        self.markup_bytes += name.written.len() + "<>".len();
        let (own, mut is_bound) = (name.prefix(), false);
        for (prefix, uri) in namespaces {
            is_bound |= prefix == own;
            self.bind(prefix, if prefix == own { name.uri } else { uri });
        }
        if !is_bound {
            self.bind(own, name.uri);
        }
    }

    pub(in crate::xslt) fn end_element(&mut self) {
        let (end, text_end) = (self.tree.entries.len() as u32, self.tree.text.len() as u32);
        let element = &mut self.tree.entries[self.open as usize];
        (element.end, element.value.end) = (end, text_end);
        (self.last, self.open) = (self.open, element.parent);
    }

    pub(in crate::xslt) fn text(&mut self, text: &str, is_escaped: bool) {
        if text.is_empty() {
            return;
        }
        if self.tree.at(self.last).kind != Kind::Text {
            self.push_child(Kind::Text, QName::default());
        }
        let start = self.tree.text.len();
        self.tree.text.push_str(text);
        self.tree.entries[self.last as usize].value.end = self.tree.text.len() as u32;
        if !is_escaped {
            self.tree.unescaped.push(start..self.tree.text.len());
        }
    }

    /// A comment, which has an empty `target`, or a processing instruction.
    pub(in crate::xslt) fn note(&mut self, kind: Kind, target: &'a str, value: &str) {
        let name = QName { written: target, ..QName::default() };
        let index = self.push_child(kind, name);
        self.set_value(index, value);
    }

    /// It replaces one of the same name, and is dropped outside an element. If its prefix cannot be
    /// used it gets another, and `keep` makes that name last as long as the tree. Gives the number of
    /// others that it was compared with.
    pub(in crate::xslt) fn attribute(
        &mut self,
        mut name: QName<'a>,
        value: &str,
        keep: impl FnOnce(&str) -> &'a str,
    ) -> Result<usize, String> {
        if !self.has_open_tag(name.written)? {
            return Ok(0);
        }
        let tag = self.tree.tag(self.open);
        let is_namesake = |it: &Entry<'_>| {
            it.kind == Kind::Attribute && it.name.local() == name.local() && it.name.uri == name.uri
        };
        if let Some(index) = tag.clone().find(|it| is_namesake(self.tree.at(*it))) {
            self.set_value(index, value);
            return Ok(tag.len());
        }
        if !name.uri.is_empty() {
            if name.prefix().is_empty() || !self.may_bind(name.prefix(), name.uri) {
                let written = format!("{}:{}", self.prefix_for(name.uri), name.local());
                name = QName::new(keep(&written), name.uri);
            }
            self.bind(name.prefix(), name.uri);
        }
        self.new_attribute(name, value);
        Ok(tag.len())
    }

    /// One that is known to be new on an open tag, and whose prefix is declared.
    pub(super) fn new_attribute(&mut self, name: QName<'a>, value: &str) {
        let index = self.push(Kind::Attribute, name, ROOT);
        self.set_value(index, value);
    }

    /// It is dropped if the element already uses the prefix for something else.
    pub(in crate::xslt) fn namespace(
        &mut self,
        prefix: &'a str,
        uri: &'a str,
    ) -> Result<(), String> {
        if self.has_open_tag("xmlns")? && self.may_bind(prefix, uri) {
            self.bind(prefix, uri);
        }
        Ok(())
    }

    /// Copies a node that is no attribute and no namespace, with all that is in it.
    pub(in crate::xslt) fn copy(&mut self, top: Node<'a>) {
        self.enter(top, top.bindings());
        for event in top.events() {
            match event {
                Event::Enter(node) => self.enter(node, node.declarations()),
                Event::Leave(_) => self.end_element(),
            }
        }
        if top.kind() == Kind::Element {
            self.end_element();
        }
    }

    fn enter(&mut self, node: Node<'a>, namespaces: impl Iterator<Item = (&'a str, &'a str)>) {
        match node.kind() {
            Kind::Element => {
                self.start_element(node.name(), namespaces);
                node.attributes().for_each(|it| self.new_attribute(it.name(), it.value()));
            }
            Kind::Text => node.pieces().for_each(|(text, is_escaped)| self.text(text, is_escaped)),
            kind @ (Kind::Comment | Kind::Instruction) => {
                self.note(kind, node.name().written, node.value())
            }
            Kind::Root | Kind::Attribute | Kind::Namespace => {}
        }
    }

    fn has_open_tag(&self, attribute: &str) -> Result<bool, String> {
        if self.open != ROOT && self.last != ROOT {
            return Err(format!(
                "the attribute {} comes after the content of <{}>; make it first",
                excerpt(attribute),
                excerpt(self.tree.at(self.open).name.written)
            ));
        }
        Ok(self.open != ROOT)
    }

    fn uri_of(&self, prefix: &str) -> &'a str {
        let declared = self.tree.scope(self.open).find(|it| it.1.written == prefix);
        declared.map_or(if prefix == "xml" { NS_XML_URI } else { "" }, |it| it.1.uri)
    }

    /// Whether the open tag has no other use for `prefix`.
    fn may_bind(&self, prefix: &str, uri: &str) -> bool {
        let uses = |entry: &Entry<'_>| match entry.kind {
            Kind::Namespace => entry.name.written == prefix,
            Kind::Attribute if prefix.is_empty() => false,
            _ => entry.name.prefix() == prefix,
        };
        self.uri_of(prefix) == uri || !self.tree.entries[self.open as usize..].iter().any(uses)
    }

    /// One that is in scope for `uri`, or else one that is free.
    fn prefix_for(&self, uri: &str) -> String {
        let mut declared = self.tree.scope(self.open).map(|it| it.1.written);
        declared
            .find(|it| !it.is_empty() && self.uri_of(it) == uri)
            .map(String::from)
            .unwrap_or_else(|| {
                let mut made_up = (1..).map(|number| format!("ns_{number}"));
                made_up.find(|it| self.uri_of(it).is_empty()).expect("they never run out")
            })
    }

    fn bind(&mut self, prefix: &'a str, uri: &'a str) {
        if self.uri_of(prefix) != uri {
            let outer = self.tree.at(self.open).scope;
            let name = QName { written: prefix, uri, local_start: 0 };
            self.tree.entries[self.open as usize].scope = self.push(Kind::Namespace, name, outer);
        }
    }

    fn set_value(&mut self, index: u32, value: &str) {
        let start = self.tree.values.len() as u32;
        self.tree.values.push_str(value);
        self.tree.entries[index as usize].value = start..self.tree.values.len() as u32;
    }

    fn push_child(&mut self, kind: Kind, name: QName<'a>) -> u32 {
        self.last = self.push(kind, name, self.last);
        self.last
    }

    fn push(&mut self, kind: Kind, name: QName<'a>, previous: u32) -> u32 {
        let (index, at) = (self.tree.entries.len() as u32, self.tree.text.len() as u32);
        let (parent, end) = (self.open, index + 1);
        let scope = if kind == Kind::Element { self.tree.at(parent).scope } else { ROOT };
        self.tree.entries.push(Entry { kind, name, parent, end, previous, scope, value: at..at });
        index
    }
}
