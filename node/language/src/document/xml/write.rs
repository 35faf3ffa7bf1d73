//! From values to XML text.
//!
//! Invariant: a value stays text. It reads back as it was given, or writing it is an error.

use std::collections::{BTreeSet, HashMap};

use roxmltree::{Node, NodeType};
use smallvec::SmallVec;

use super::name::{InScope, Qualified, reserved_binding};
use super::scan::{StartTag, is_declaration};
use super::structure::ORDER;
use super::{attribute_name, is_leaf};
use crate::document::encoding::Charset;
use crate::document::output::{Output, text_of};
use crate::document::{Part, Shape, Structure, Target, WriteError, excerpt};
use crate::value::local_name;
use crate::{Limits, Map, NodeItems, Nodes, Value};

pub(super) type Written = Result<(), WriteError>;

/// A whole document in UTF-8, with `value` as the content of the type's root.
pub(in crate::document) fn build(
    value: &Value,
    target: &Target<'_>,
) -> Result<Vec<u8>, WriteError> {
    let Target { root, namespace, form, prefixes, limits } = *target;
    let mut writer = Writer::new(InScope::new(None, prefixes), Charset::UTF_8, limits);
    writer.out.push("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n")?;
    let value = &match unwrap_message(value)? {
        rows @ Value::List(_) if !is_xml(&rows) => Map::from_iter([("Row".into(), rows)]).into(),
        value => value,
    };

    if let Some((body, only)) = value.as_element() {
        let document = body.document()?;
        let element = document.xml()?.node(only);
        if root.is_none_or(|root| root == element.tag_name().name()) {
            writer.copy(element, true)?;
            return Ok(writer.out.utf8);
        }
    }

    let no_root = || WriteError::Document("the type has no `root` to name the element".to_owned());
    let declared = form.shape.and_then(Shape::only_root);
    let root = root.or(declared.map(|(_, name)| &**name)).ok_or_else(no_root)?;
    let uri = namespace.or(declared.map(|(uri, _)| uri)).cloned().unwrap_or_default();
    writer.scope.unprefixed = Some(if form.is_unqualified { "".into() } else { uri.clone() });
    writer.within = form.shape.map(Shape::document);
    // With a prefix, the root leaves the default namespace to children that have none.
    let name = match form.is_unqualified || form.shape.is_some_and(Shape::has_unqualified) {
        true => writer.scope.in_namespace(&uri, root, false)?,
        false => Qualified::new("".into(), root, uri)?,
    };
    let outer = writer.open(&name)?;
    let mut used = BTreeSet::new();
    collect_prefixes(value, &mut used);
    for (prefix, uri) in prefixes.iter().filter(|(prefix, _)| used.contains(&***prefix)) {
        writer.declare(prefix, uri)?;
    }
    writer.finish(&name, outer, value)?;
    Ok(writer.out.utf8)
}

/// The prefixes of all keys, so that each is declared once, on the root.
fn collect_prefixes<'a>(value: &'a Value, used: &mut BTreeSet<&'a str>) {
    match value {
        Value::List(list) => list.iter().for_each(|item| collect_prefixes(item, used)),
        Value::Map(map) => map.iter().for_each(|(key, value)| {
            used.extend(key.trim_start_matches('@').split_once(':').map(|(prefix, _)| prefix));
            collect_prefixes(value, used);
        }),
        _ => {}
    }
}

/// A message stands for its body.
pub(super) fn unwrap_message(value: &Value) -> Result<Value, WriteError> {
    match value {
        Value::Message(message) => Ok(message.body().value()?),
        _ => Ok(value.clone()),
    }
}

/// Null, or one element that is nil.
pub(super) fn is_null(value: &Value) -> bool {
    match value {
        Value::Nodes(nodes) => nodes.is_nil(),
        _ => matches!(value, Value::Null),
    }
}

fn is_xml(value: &Value) -> bool {
    match value {
        Value::Nodes(nodes) => matches!(nodes.items, NodeItems::Elements { .. }),
        Value::Message(message) => message.body().format().structure() == Structure::Tree,
        Value::List(list) => list.iter().all(is_xml),
        _ => false,
    }
}

/// Calls `visit` on each element of a value that [`is_xml`], holding one document at a time.
fn each_element(value: &Value, visit: &mut impl FnMut(Node<'_, '_>) -> Written) -> Written {
    match value {
        Value::Nodes(Nodes { items: NodeItems::Elements { body, ordinals }, .. }) => {
            let document = body.document()?;
            let xml = document.xml()?;
            ordinals.iter().try_for_each(|&element| visit(xml.node(element)))
        }
        Value::Message(message) => each_element(&message.body().value()?, visit),
        Value::List(list) => list.iter().try_for_each(|item| each_element(item, visit)),
        _ => Ok(()),
    }
}

/// Whether `value` holds elements that can only be kept whole by going inside one called `local`.
fn needs_wrapper(local: &str, value: &Value) -> Result<bool, WriteError> {
    let mut needed = false;
    if is_xml(value) {
        each_element(value, &mut |element| {
            needed |= element.tag_name().name() != local && !is_leaf(element);
            Ok(())
        })?;
    }
    Ok(needed)
}

pub(super) struct Writer<'a> {
    pub(super) out: Output,
    pub(super) scope: InScope<'a>,
    /// What the schema allows in the element that is being filled.
    pub(super) within: Option<Part<'a>>,
    charset: Charset,
}

impl<'a> Writer<'a> {
    pub(super) fn new(scope: InScope<'a>, charset: Charset, limits: &Limits) -> Self {
        Self { out: Output::new(limits.message_bytes), scope, within: None, charset }
    }

    /// Writes what `name: value` means, which may be any number of elements.
    pub(super) fn elements(&mut self, name: &Qualified<'_>, value: &Value) -> Written {
        let value = &unwrap_message(value)?;
        match value {
            _ if needs_wrapper(name.local, value)? => self.element(name, value),
            Value::List(list) => list.iter().try_for_each(|item| match item {
                Value::List(_) => Err(WriteError::Document(format!(
                    "XML has no form for the list within a list at `{}`; put a key between them",
                    excerpt(name.local)
                ))),
                _ => self.elements(name, item),
            }),
            Value::Nodes(nodes) => self.selection(name, nodes, value),
            _ => self.element(name, value),
        }
    }

    fn selection(&mut self, name: &Qualified<'_>, nodes: &Nodes, value: &Value) -> Written {
        let is_copy = nodes.path.rsplit('.').next() == Some(name.local);
        match &nodes.items {
            NodeItems::Elements { body, ordinals } if is_copy || !ordinals.is_empty() => {
                let document = body.document()?;
                let xml = document.xml()?;
                ordinals.iter().try_for_each(|&element| self.adopt(name, xml.node(element)))
            }
            NodeItems::Attributes(texts) if !texts.is_empty() => {
                texts.iter().try_for_each(|text| self.element(name, &Value::text(text.clone())))
            }
            _ => self.element(name, &value.single()?),
        }
    }

    /// Copies an element, unless it needs another name, or the schema has it in another namespace.
    fn adopt(&mut self, name: &Qualified<'_>, element: Node<'_, '_>) -> Written {
        let (own, declared) =
            (element.tag_name(), self.within.and_then(|it| it.namespace(name.local)));
        match own.name() == name.local
            && declared.is_none_or(|it| **it == *own.namespace().unwrap_or_default())
        {
            true => self.copy(element, true),
            false => self.renamed(name, element),
        }
    }

    /// Fills `name` with the content of an element, in its order.
    pub(super) fn adopt_content(&mut self, name: &Qualified<'_>, element: Node<'_, '_>) -> Written {
        let parent = self.within;
        self.within = parent.and_then(|it| it.child(name.local));
        let written = element.children().try_for_each(|child| match child.node_type() {
            NodeType::Element => self.adopt(&self.child(child.tag_name().name())?, child),
            NodeType::Text => self.text(child.text().unwrap_or_default(), None),
            _ => Ok(()),
        });
        self.within = parent;
        written
    }

    fn element(&mut self, name: &Qualified<'_>, value: &Value) -> Written {
        let outer = self.open(name)?;
        self.finish(name, outer, value)
    }

    /// Starts a tag, and returns how many bindings are in scope outside it.
    pub(super) fn open(&mut self, name: &Qualified<'_>) -> Result<usize, WriteError> {
        let outer = self.scope.bindings.len();
        self.out.push("<")?;
        self.name(name)?;
        self.declare(&name.prefix, &name.uri)?;
        Ok(outer)
    }

    fn finish(&mut self, name: &Qualified<'_>, outer: usize, value: &Value) -> Written {
        let parent = self.within;
        self.within = parent.and_then(|it| it.child(name.local));
        let written = self.fill(name, outer, value);
        self.within = parent;
        written
    }

    /// The child that a key names. With no prefix, it is in the namespace that the schema gives it.
    pub(super) fn child<'k>(&self, key: &'k str) -> Result<Qualified<'k>, WriteError> {
        match self.within.and_then(|it| it.namespace(key)) {
            Some(uri) => self.scope.in_namespace(uri, key, false),
            None => self.scope.element(key),
        }
    }

    /// The same for an attribute.
    pub(super) fn attribute_named<'k>(&self, key: &'k str) -> Result<Qualified<'k>, WriteError> {
        match self.within.and_then(|it| it.attribute_namespace(key)).filter(|it| !it.is_empty()) {
            Some(uri) => self.scope.in_namespace(uri, key, true),
            None => self.scope.attribute(key),
        }
    }

    fn fill(&mut self, name: &Qualified<'_>, outer: usize, value: &Value) -> Written {
        match value {
            Value::Map(map) => {
                for (key, value) in map.iter() {
                    if let Some(key) = key.strip_prefix('@').filter(|_| !is_null(value)) {
                        self.attribute(&self.attribute_named(key)?, value, '"')?;
                    }
                }
                self.close(name, outer, |writer| writer.children(map))
            }
            _ if is_xml(value) => {
                self.close(name, outer, |w| each_element(value, &mut |node| w.copy(node, true)))
            }
            _ => self.close(name, outer, |writer| writer.text(&text_of(value)?, None)),
        }
    }

    fn children(&mut self, map: &Map) -> Written {
        if let Some(order) = map.get(ORDER) {
            return self.mixed(map, order);
        }
        let mut entries =
            SmallVec::<[_; 16]>::from_iter(map.iter().filter(|(key, _)| !key.starts_with('@')));
        if let Some(content) = self.within.filter(|it| it.is_ordered())
            && entries.iter().all(|(key, _)| content.rank(local_name(key)).is_some())
        {
            entries.sort_by_key(|(key, _)| content.rank(local_name(key)));
        }
        for (key, value) in entries {
            if &**key == "#text" {
                self.text(&text_of(value)?, None)?;
            } else {
                self.elements(&self.child(key)?, value)?;
            }
        }
        Ok(())
    }

    /// Text and children as `order` lists them, and then the children that it does not list.
    fn mixed(&mut self, map: &Map, order: &Value) -> Written {
        let children = || map.iter().filter(|(key, _)| !key.starts_with(['@', '#']));
        let items = |value: &Value| match value {
            Value::List(list) => list.iter().cloned().collect(),
            only => vec![only.clone()],
        };
        let mut left: HashMap<_, _> =
            children().map(|(key, it)| (key.clone(), items(it).into_iter())).collect();
        for part in order.items()?.iter() {
            let Value::List(key) = part else {
                self.text(&text_of(part)?, None)?;
                continue;
            };
            let key = text_of(key.get(0).unwrap_or(&Value::Null))?;
            if let Some(child) = left.get_mut(&key).and_then(Iterator::next) {
                self.elements(&self.child(&key)?, &child)?;
            }
        }
        for (key, _) in children() {
            for child in left.remove(key).into_iter().flatten() {
                self.elements(&self.child(key)?, &child)?;
            }
        }
        Ok(())
    }

    /// Ends the start tag, and writes the content and the end tag.
    pub(super) fn close(
        &mut self,
        name: &Qualified<'_>,
        outer: usize,
        content: impl FnOnce(&mut Self) -> Written,
    ) -> Written {
        self.out.push(">")?;
        let start = self.out.utf8.len();
        content(self)?;
        self.scope.bindings.truncate(outer);
        if self.out.utf8.len() == start {
            self.out.utf8.pop();
            return self.out.push("/>");
        }
        self.out.push("</")?;
        self.name(name)?;
        self.out.push(">")
    }

    /// Writes a node of another document. The `outermost` brings every namespace that it inherits,
    /// since text such as the value of `xsi:type` can depend on any of them.
    pub(super) fn copy(&mut self, node: Node<'_, '_>, outermost: bool) -> Written {
        match node.node_type() {
            NodeType::Element => {}
            NodeType::Text => return self.text(node.text().unwrap_or_default(), None),
            _ => return self.markup(&node.document().input_text()[node.range()]),
        }
        let name = Qualified::of(node);
        let outer = self.open(&name)?;
        if outermost || StartTag::of(node).any(|(name, _)| is_declaration(name)) {
            self.declare("", node.default_namespace().unwrap_or_default())?;
            for namespace in node.namespaces() {
                self.declare(namespace.name().unwrap_or_default(), namespace.uri())?;
            }
        }
        for attribute in node.attributes() {
            self.written_attribute(attribute_name(node, &attribute), attribute.value())?;
        }
        self.close(&name, outer, |w| node.children().try_for_each(|child| w.copy(child, false)))
    }

    /// Writes an attribute of another document, whose prefix has been declared.
    pub(super) fn written_attribute(&mut self, name: &str, value: &str) -> Written {
        self.out.push(" ")?;
        self.markup(name)?;
        self.quoted(value, '"')
    }

    /// The value of an `xsi:type` as it is spelt here. Declares its prefix if it needs that.
    pub(super) fn type_name(&mut self, value: &str) -> Result<String, WriteError> {
        if !value.contains(':') {
            return Ok(value.into());
        }
        let name = self.scope.element(value.trim_ascii())?;
        if name.prefix.is_empty() {
            return Ok(name.local.into());
        }
        self.declare(&name.prefix, &name.uri)?;
        Ok(format!("{}:{}", name.prefix, name.local))
    }

    /// Writes ` key="value"`, after the declaration of its prefix if it needs one.
    pub(super) fn attribute(
        &mut self,
        name: &Qualified<'_>,
        value: &Value,
        quote: char,
    ) -> Written {
        if !name.prefix.is_empty() {
            self.declare(&name.prefix, &name.uri)?;
        }
        let mut text = text_of(value)?;
        if name.is_xsi_type() {
            text = self.type_name(&text)?.into();
        }
        self.out.push(" ")?;
        self.name(name)?;
        self.quoted(&text, quote)
    }

    pub(super) fn declare(&mut self, prefix: &str, uri: &str) -> Written {
        let is_bound = self.scope.uri(prefix).is_some_and(|bound| **bound == *uri);
        // Names in no namespace are written without their prefix.
        if is_bound || uri.is_empty() && !prefix.is_empty() {
            return Ok(());
        }
        if let Some(why) = reserved_binding(prefix, uri) {
            return Err(WriteError::Document(why));
        }
        self.scope.bindings.push((prefix.into(), uri.into()));
        self.out.push(if prefix.is_empty() { " xmlns" } else { " xmlns:" })?;
        self.markup(prefix)?;
        self.quoted(uri, '"')
    }

    fn name(&mut self, name: &Qualified<'_>) -> Written {
        if !name.prefix.is_empty() {
            self.markup(&name.prefix)?;
            self.out.push(":")?;
        }
        self.markup(name.local)
    }

    fn quoted(&mut self, text: &str, quote: char) -> Written {
        self.out.push([b'=', quote as u8])?;
        self.text(text, Some(quote))?;
        self.out.push([quote as u8])
    }

    /// Writes a name or a comment, where a character reference would not be understood.
    fn markup(&mut self, text: &str) -> Written {
        match text.chars().find(|&c| !self.charset.holds(c)) {
            None => self.out.push(text),
            Some(c) => Err(WriteError::Document(format!(
                "the document's encoding has no {c:?} to write {:?} with",
                excerpt(text)
            ))),
        }
    }

    /// Whether `text` would read back the same from within `<![CDATA[` and `]]>`.
    pub(super) fn fits_cdata(&self, text: &str) -> bool {
        !text.contains("]]>") && text.chars().all(|c| c != '\r' && self.holds(c))
    }

    fn holds(&self, c: char) -> bool {
        is_xml_char(c) && self.charset.holds(c)
    }

    /// Writes content, or the value of an attribute that is within `quote`.
    pub(super) fn text(&mut self, text: &str, quote: Option<char>) -> Written {
        let mut written = 0;
        for (offset, c) in text.char_indices() {
            let plain = match c {
                // A reader turns a carriage return into a line feed, and within an attribute it
                // turns all three into spaces.
                '&' | '<' | '>' | '\r' => false,
                '\t' | '\n' => quote.is_none(),
                _ => Some(c) != quote && self.holds(c),
            };
            if plain {
                continue;
            }
            self.out.push(&text[written..offset])?;
            written = offset + c.len_utf8();
            match c {
                '&' => self.out.push("&amp;"),
                '<' => self.out.push("&lt;"),
                '>' => self.out.push("&gt;"),
                '"' => self.out.push("&quot;"),
                '\'' => self.out.push("&apos;"),
                _ if is_xml_char(c) => self.out.push(format!("&#x{:X};", u32::from(c))),
                _ => Err(WriteError::Document(format!(
                    "XML cannot hold the character U+{:04X} in {:?}",
                    u32::from(c),
                    excerpt(text)
                ))),
            }?;
        }
        self.out.push(&text[written..])
    }
}

fn is_xml_char(c: char) -> bool {
    matches!(c, '\t' | '\n' | '\r' | ' '..='\u{FFFD}' | '\u{10000}'..)
}
