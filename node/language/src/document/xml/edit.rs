//! Setting one value in XML text. Something new is spelt and laid out like its neighbours.

use std::ops::Range;

use roxmltree::{Attribute, Node};

use super::name::{InScope, Qualified};
use super::scan::{self, StartTag};
use super::write::{Writer, is_null};
use super::{attribute_name, child_elements, is_leaf, nil};
use crate::document::encoding::Charset;
use crate::document::output::{Splice, text_of};
use crate::document::{Form, Namespaces, Part, WriteError};
use crate::{Limits, NodeItems, Nodes, Value};

pub(super) type Edited = Result<Splice, WriteError>;

pub(super) struct Editor<'a> {
    pub(super) text: &'a str,
    pub(super) charset: Charset,
    pub(super) value: &'a Value,
    pub(super) form: Form<'a>,
    pub(super) prefixes: &'a Namespaces,
    pub(super) limits: &'a Limits,
}

impl<'a> Editor<'a> {
    /// A writer for a place within `element`.
    fn writer(&self, element: Option<Node<'_, '_>>) -> Writer<'a> {
        let mut writer =
            Writer::new(InScope::new(element, self.prefixes), self.charset, self.limits);
        writer.within = element.and_then(|it| self.content(it));
        writer.scope.unprefixed = self.form.is_unqualified.then(|| "".into());
        writer
    }

    /// What the schema allows in an element.
    fn content(&self, element: Node<'_, '_>) -> Option<Part<'a>> {
        self.form.shape?.of_element(element)
    }

    pub(super) fn scope(&self, element: Node<'_, '_>) -> InScope<'a> {
        InScope::new(Some(element), self.prefixes)
    }

    /// A key with no prefix matches in any namespace, as it does in an expression.
    pub(super) fn children(
        &self,
        parent: Node<'a, 'a>,
        key: &str,
    ) -> Result<Vec<Node<'a, 'a>>, WriteError> {
        let name = self.scope(parent).element(key)?;
        let is_match = |child: &Node<'_, '_>| {
            let found = child.tag_name();
            found.name() == name.local
                && (!key.contains(':') || found.namespace().unwrap_or_default() == &*name.uri)
        };
        Ok(child_elements(parent).filter(is_match).collect())
    }

    pub(super) fn set_attribute(&self, element: Node<'a, 'a>, key: &str) -> Edited {
        let name = self.scope(element).attribute(key)?;
        let alike = || element.attributes().filter(|attribute| attribute.name() == name.local);
        let mut matches: Vec<_> =
            alike().filter(|a| a.namespace().unwrap_or_default() == &*name.uri).collect();
        if matches.is_empty() && name.prefix.is_empty() {
            matches.extend(alike());
        }
        match &matches[..] {
            [] => self.add_attribute(element, &self.writer(Some(element)).attribute_named(key)?),
            [only] => self.replace_attribute(element, only),
            [first, second, ..] => Err(WriteError::Document(format!(
                "`@{key}` matches both `@{}` and `@{}`; choose one by its prefix",
                attribute_name(element, first),
                attribute_name(element, second)
            ))),
        }
    }

    pub(super) fn add_attribute(&self, element: Node<'a, 'a>, name: &Qualified<'_>) -> Edited {
        let (mut writer, end) =
            (self.writer(Some(element)), StartTag::of(element).finished().offset);
        writer.attribute(name, self.value, self.quote_before(end))?;
        Ok(writer.out.replacing(end..end))
    }

    pub(super) fn replace_attribute(
        &self,
        element: Node<'a, 'a>,
        attribute: &Attribute<'_, '_>,
    ) -> Edited {
        let (mut text, end) = (text_of(self.value)?, attribute.range().end);
        let mut declarations = self.writer(Some(element));
        if nil::is_xsi(attribute, "type") {
            text = declarations.type_name(&text)?.into();
        }
        let mut writer = self.writer(None);
        writer.text(&text, Some(self.quote_before(end)))?;
        let value = writer.out.replacing(attribute.range_value());
        Ok(self.joined(value, declarations.out.replacing(end..end)))
    }

    /// Two changes as one. The `first` lies before the `second`.
    fn joined(&self, first: Splice, second: Splice) -> Splice {
        let between = &self.text.as_bytes()[first.range.end..second.range.start];
        let utf8 = [&first.utf8, between, &second.utf8].concat();
        Splice { range: first.range.start..second.range.end, utf8 }
    }

    /// Changes the `content` of an element, and its `xsi:nil` to match: writing a value removes the
    /// attribute, writing null leaves it as it is, and writing a nil element sets it.
    fn with_nil(&self, element: Node<'a, 'a>, content: Splice) -> Edited {
        let change = match (nil::attribute(element), self.value) {
            (_, Value::Null) => return Ok(content),
            (Some(old), value) if is_null(value) && !nil::is_set(&old) => {
                Splice { range: old.range_value(), utf8: b"true".into() }
            }
            (None, value) if is_null(value) => {
                let name = self.scope(element).xsi_nil()?;
                Editor { value: &true.into(), ..*self }.add_attribute(element, &name)?
            }
            (Some(old), value) if !is_null(value) => return Ok(self.without_nil(&old, content)),
            _ => return Ok(content),
        };
        Ok(self.joined(change, content))
    }

    fn without_nil(&self, attribute: &Attribute<'_, '_>, content: Splice) -> Splice {
        if !nil::is_set(attribute) {
            return content;
        }
        let start = self.text[..attribute.range().start].trim_ascii_end().len();
        self.joined(Splice { range: start..attribute.range().end, utf8: Vec::new() }, content)
    }

    fn quote_before(&self, end: usize) -> char {
        if self.text[..end].ends_with('\'') { '\'' } else { '"' }
    }

    pub(super) fn set_element(&self, element: Node<'a, 'a>) -> Edited {
        if is_text(self.value, Some(element))? {
            return self.set_text(element);
        }
        let mut writer = self.writer(element.parent_element());
        writer.elements(&Qualified::of(element), self.value)?;
        Ok(writer.out.replacing(element.range()))
    }

    pub(super) fn set_text(&self, element: Node<'a, 'a>) -> Edited {
        if !is_leaf(element) {
            let message = "the element holds other elements, which text would replace; name one \
                           of them, or give a structure";
            return Err(WriteError::Document(message.to_owned()));
        }
        self.with_nil(element, self.replace_text(element)?)
    }

    fn replace_text(&self, element: Node<'a, 'a>) -> Edited {
        let text = text_of(self.value)?;
        let mut writer = self.writer(None);
        if is_null(self.value) && nil::is_nil(element) {
            let end = element.range().end;
            return Ok(writer.out.replacing(end..end));
        }
        let Some(content) = scan::content(element) else {
            return self.expand(element, writer, |writer| writer.text(&text, None));
        };

        // Comments and processing instructions stay, and cut the old text into runs. The new text
        // takes the place of the first run that is not blank, and the other runs go.
        let kept: Vec<_> = element.children().filter(|n| !n.is_text()).map(|n| n.range()).collect();
        let starts = [content.start].into_iter().chain(kept.iter().map(|range| range.end));
        let ends = kept.iter().map(|range| range.start).chain([content.end]);
        let runs = starts.zip(ends).map(|(start, end)| &self.text[start..end]);
        let first = runs.enumerate().find(|(_, run)| !run.trim_ascii().is_empty());
        let (place, old) = first.unwrap_or_default();
        let keep = |writer: &mut Writer<'_>, ranges: &[Range<usize>]| {
            ranges.iter().try_for_each(|range| writer.out.push(&self.text[range.clone()]))
        };

        keep(&mut writer, &kept[..place])?;
        if old.trim_ascii().starts_with("<![CDATA[") && writer.fits_cdata(&text) {
            ["<![CDATA[", &text, "]]>"].into_iter().try_for_each(|part| writer.out.push(part))?;
        } else {
            writer.text(&text, None)?;
        }
        keep(&mut writer, &kept[place..])?;
        Ok(writer.out.replacing(content))
    }

    /// The name of a new child. The default namespace is often the wrong one: BizTalk qualifies only
    /// the root, and UBL has one namespace for leaves and another for aggregates.
    pub(super) fn like_its_siblings<'k>(
        &self,
        parent: Node<'a, 'a>,
        local: &'k str,
        namesake: Option<Node<'a, 'a>>,
    ) -> Result<Qualified<'k>, WriteError> {
        if self.form.is_unqualified
            || self.content(parent).and_then(|it| it.namespace(local)).is_some()
        {
            return self.writer(Some(parent)).child(local);
        }
        let leaf = is_text(self.value, None)?;
        let alike = || child_elements(parent).rfind(|child| is_leaf(*child) == leaf);
        let model = namesake.or_else(alike).or(parent.last_element_child()).unwrap_or(parent);
        let Qualified { prefix, uri, .. } = Qualified::of(model);
        Qualified::new(prefix, local, uri)
    }

    /// Adds a child, whose parent is then no longer nil.
    pub(super) fn create(
        &self,
        parent: Node<'a, 'a>,
        name: &Qualified<'_>,
        namesake: Option<Node<'a, 'a>>,
    ) -> Edited {
        let child = self.insert(parent, name, namesake)?;
        let is_nothing = self.value.items().is_ok_and(|items| items.is_empty());
        Ok(match nil::attribute(parent) {
            Some(_) if is_nothing => Splice { range: 0..0, utf8: Vec::new() },
            Some(attribute) => self.without_nil(&attribute, child),
            None => child,
        })
    }

    /// Writes a child after `namesake`, the last one of its name, or else where the schema has it, or
    /// else after all the others.
    fn insert(
        &self,
        parent: Node<'a, 'a>,
        name: &Qualified<'_>,
        namesake: Option<Node<'a, 'a>>,
    ) -> Edited {
        let mut writer = self.writer(Some(parent));
        let order =
            self.content(parent).filter(|it| it.is_ordered() && it.rank(name.local).is_some());
        let is_earlier = |child: &Node<'_, '_>| {
            order.is_none_or(|it| {
                it.rank(child.tag_name().name())
                    .is_some_and(|rank| Some(rank) <= it.rank(name.local))
            })
        };
        let previous = namesake.or_else(|| child_elements(parent).rfind(is_earlier));
        if let Some(next) = parent.first_element_child().filter(|_| previous.is_none()) {
            writer.elements(name, self.value)?;
            writer.out.push(self.indentation(next))?;
            return Ok(writer.out.replacing(next.range().start..next.range().start));
        }
        let offset = match (previous, scan::content(parent)) {
            (Some(previous), _) => {
                writer.out.push(self.indentation(previous))?;
                previous.range().end
            }
            (None, Some(content)) => content.end,
            (None, None) => return self.expand(parent, writer, |w| w.elements(name, self.value)),
        };
        writer.elements(name, self.value)?;
        Ok(writer.out.replacing(offset..offset))
    }

    /// The line break and blanks before an element that starts a line.
    fn indentation(&self, element: Node<'_, '_>) -> &str {
        let before = &self.text[..element.range().start];
        let line_start = before.trim_end_matches([' ', '\t']);
        let previous_line = line_start.strip_suffix("\r\n").or(line_start.strip_suffix('\n'));
        &before[previous_line.unwrap_or(before).len()..]
    }

    /// Gives content to an element that is written `<name/>`.
    fn expand(
        &self,
        element: Node<'a, 'a>,
        mut writer: Writer<'a>,
        content: impl FnOnce(&mut Writer<'a>) -> Result<(), WriteError>,
    ) -> Edited {
        writer.out.push(">")?;
        content(&mut writer)?;
        writer.out.push(format!("</{}>", StartTag::of(element).name))?;
        let end = element.range().end;
        Ok(writer.out.replacing(end - "/>".len()..end))
    }
}

/// Whether `value` is written into `target` as plain text. A selected leaf is, unless it is the
/// same kind of element and has attributes, which are then copied too: an amount must keep its
/// currency.
fn is_text(value: &Value, target: Option<Node<'_, '_>>) -> Result<bool, WriteError> {
    match value {
        Value::List(_) | Value::Map(_) => Ok(false),
        Value::Nodes(Nodes { items: NodeItems::Elements { body, ordinals }, .. }) => {
            let document = body.document()?;
            let xml = document.xml()?;
            Ok(ordinals.iter().map(|&element| xml.node(element)).all(|source| {
                let is_same_kind = target.is_some_and(|t| t.tag_name() == source.tag_name());
                is_leaf(source) && !(is_same_kind && source.attributes().len() > 0)
            }))
        }
        _ => Ok(true),
    }
}
