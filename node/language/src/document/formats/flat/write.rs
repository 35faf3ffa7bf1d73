//! From an XML tree to the records of a flat file.
//!
//! Invariant: nothing is cut or left out. What the layout has no place for is an error.

use std::collections::VecDeque;

use roxmltree::Node;

use super::field::{Surroundings, spell, width_of};
use super::layout::{Content, LINE_BREAK, Layout, Order, Part, Record};
use super::program::leaves_gap;
use crate::document::WriteError;
use crate::document::encoding::Charset;
use crate::document::translation::{
    elements_in, expect_attributes, fault, local_name, no_place, value_of,
};

/// The text, and the names of its records in order.
pub(super) fn write<'l>(
    layout: &'l Layout,
    root: Node<'_, '_>,
) -> Result<(String, Vec<&'l str>), WriteError> {
    let mut writer = Writer {
        layout,
        charset: Charset::configured(&layout.encoding),
        delimiters: Vec::new(),
        records: Vec::new(),
    };
    let text = writer.element(&layout.root, root)?;
    Ok((text, writer.records))
}

struct Writer<'l> {
    layout: &'l Layout,
    charset: Charset,
    /// Those of the records that are being written.
    delimiters: Vec<&'l str>,
    records: Vec<&'l str>,
}

/// An element, and those of its children that have yet to be written.
struct Source<'a> {
    element: Node<'a, 'a>,
    children: VecDeque<Node<'a, 'a>>,
}

/// What stands between two delimiters.
struct Slot {
    text: String,
    /// The tree has nothing for it.
    is_missing: bool,
    is_record: bool,
    is_repeat: bool,
}

/// The parts that stand for the children or the attributes of one element.
fn members<'p>(parts: &'p [Part], found: &mut Vec<&'p Part>) {
    for part in parts {
        if part.name.is_empty() { members(part.parts(), found) } else { found.push(part) }
    }
}

fn is_attribute(part: &Part) -> bool {
    part.field().is_some_and(|it| it.is_attribute)
}

/// Whether the order of elements says something that their names do not.
fn is_ordered(parts: &[Part]) -> bool {
    parts.iter().any(|it| {
        it.name.is_empty() && ((it.max > 1 && it.parts().len() > 1) || is_ordered(it.parts()))
    })
}

/// Whether an element of this name can be the first of a part.
fn can_start(part: &Part, name: &str) -> bool {
    match &part.content {
        _ if !part.name.is_empty() => part.name == name && !is_attribute(part),
        _ => part.parts().iter().any(|it| can_start(it, name)),
    }
}

impl<'l> Writer<'l> {
    fn element(&mut self, part: &'l Part, element: Node<'_, '_>) -> Result<String, WriteError> {
        let mut known = Vec::new();
        members(part.parts(), &mut known);
        let names = |attributes| {
            known.iter().filter(move |it| is_attribute(it) == attributes).map(|it| &*it.name)
        };
        expect_attributes(element, names(true))?;
        let mut children = elements_in(element)?;
        if let Some(stray) =
            children.iter().find(|it| names(false).all(|name| name != local_name(**it)))
        {
            return Err(no_place(*stray, names(false)));
        }
        // The keys of a `body` may be in any order.
        let has_namesakes = || {
            names(false).enumerate().any(|(at, name)| names(false).take(at).any(|it| it == name))
        };
        let rank = |child: &Node<'_, '_>| names(false).position(|it| it == local_name(*child));
        if !children.is_sorted_by_key(rank) && !is_ordered(part.parts()) && !has_namesakes() {
            children.sort_by_cached_key(rank);
        }
        self.records.push(&part.name);
        let mut source = Source { element, children: children.into() };
        let text = self.record(part, &mut source)?;
        source.children.front().map_or(Ok(text), |extra| Err(no_place(*extra, names(false))))
    }

    fn record(&mut self, part: &'l Part, source: &mut Source<'_>) -> Result<String, WriteError> {
        let Content::Record(record, parts) = &part.content else {
            unreachable!("it is called for records")
        };
        let (outer, mut slots) = (self.delimiters.len(), Vec::new());
        self.delimiters.extend(record.delimiters());
        for part in parts {
            self.occurrences(part, record, source, &mut slots)?;
        }
        self.delimiters.truncate(outer);
        let text = self.join(record, slots);
        match record.tag_offset {
            Some(offset) if !record.tag.is_empty() => {
                self.with_tag(text, record, offset).map_err(|why| fault(source.element, why))
            }
            _ if record.tag.is_empty() => Ok(text),
            _ => Ok(record.tag.clone() + &text),
        }
    }

    fn occurrences(
        &mut self,
        part: &'l Part,
        record: &Record,
        source: &mut Source<'_>,
        slots: &mut Vec<Slot>,
    ) -> Result<(), WriteError> {
        let mut count = 0;
        while count < part.max {
            let left = source.children.len();
            let is_there =
                source.children.front().is_some_and(|it| can_start(part, local_name(*it)));
            if !is_there && count >= part.min && (count > 0 || part.field().is_none()) {
                break;
            }
            let child =
                (is_there && !part.name.is_empty()).then(|| source.children.pop_front()).flatten();
            self.occurrence(part, record, (child, count), source, slots)?;
            count += 1;
            if source.children.len() == left && count >= part.min {
                break;
            }
        }
        if count == 0 && leaves_gap(part, record) {
            slots.push(Slot {
                text: String::new(),
                is_missing: true,
                is_record: true,
                is_repeat: false,
            });
        }
        Ok(())
    }

    fn occurrence(
        &mut self,
        part: &'l Part,
        record: &Record,
        (child, count): (Option<Node<'_, '_>>, u32),
        source: &mut Source<'_>,
        slots: &mut Vec<Slot>,
    ) -> Result<(), WriteError> {
        let (text, is_missing) = match (&part.content, child) {
            (Content::Sequence(parts), _) => {
                return parts.iter().try_for_each(|it| self.occurrences(it, record, source, slots));
            }
            (Content::Choice(parts), _) => {
                let next = source.children.front().map_or("", |it| local_name(*it));
                return match parts.iter().find(|it| can_start(it, next)) {
                    Some(chosen) => self.occurrences(chosen, record, source, slots),
                    None if parts.iter().any(|it| it.min == 0) => Ok(()),
                    None => {
                        let names = Vec::from_iter(parts.iter().map(|it| &*it.name));
                        Err(fault(source.element, format!("it needs one of {}", names.join(", "))))
                    }
                };
            }
            (Content::Record(..), Some(child)) => (self.element(part, child)?, false),
            (Content::Record(..), None) if part.name.is_empty() => {
                (self.record(part, source)?, false)
            }
            (Content::Record(..), None) => {
                return Err(fault(
                    source.element,
                    format!(
                        "it needs {} {}",
                        if count == 0 { "the record" } else { "another" },
                        part.name
                    ),
                ));
            }
            (Content::Field(field), _) => {
                let attribute = source
                    .element
                    .attributes()
                    .find(|it| field.is_attribute && it.name() == part.name);
                let value =
                    child.map(value_of).transpose()?.or(attribute.map(|it| it.value().into()));
                let value =
                    value.or_else(|| Some(field.preset.clone()).filter(|it| !it.is_empty()));
                let delimiters = &self.delimiters[..self.delimiters.len()
                    - if field.takes_rest { record.delimiters().count() } else { 0 }];
                let around = Surroundings {
                    record,
                    delimiters,
                    charset: self.charset,
                    line_break: self.layout.line_break.as_deref(),
                };
                let text = spell(field, value.as_deref(), &around).map_err(|why| match child {
                    Some(child) => fault(child, why),
                    None => fault(source.element, format!("{}: {why}", part.name)),
                })?;
                // In a row of a table, a field that was left out for being empty keeps its column.
                let has_place =
                    field.width.is_some() || (field.hides_empty && record.tag.is_empty());
                (text, value.is_none() && part.min == 0 && !has_place)
            }
        };
        slots.push(Slot {
            text,
            is_missing,
            is_record: part.field().is_none(),
            is_repeat: count > 0,
        });
        Ok(())
    }

    fn join(&self, record: &Record, mut slots: Vec<Slot>) -> String {
        while slots
            .last()
            .is_some_and(|it| it.is_missing || (record.drops_trailing && it.text.is_empty()))
        {
            slots.pop();
        }
        let spelt = |delimiter: &str| match &self.layout.line_break {
            Some(line_break) if delimiter.contains(LINE_BREAK) => {
                delimiter.replace(LINE_BREAK, line_break)
            }
            _ => delimiter.to_owned(),
        };
        let (delimiter, repeater) = (spelt(&record.delimiter), spelt(&record.repeater));
        let last_with_data = slots.iter().rposition(|it| !it.text.is_empty()).unwrap_or(0);
        let (mut text, mut is_first) = (String::new(), true);
        for (index, slot) in slots.iter().enumerate() {
            let precedes_record =
                !slot.is_record && slots.get(index + 1).is_some_and(|it| it.is_record);
            if (slot.is_missing && precedes_record)
                || (record.drops_inner && slot.text.is_empty() && index < last_with_data)
            {
                continue;
            }
            if !is_first || record.order == Order::Prefix {
                text += if slot.is_repeat && !repeater.is_empty() { &repeater } else { &delimiter };
            }
            text += &slot.text;
            is_first = false;
        }
        if record.order == Order::Postfix && !is_first {
            text += &delimiter;
        }
        text
    }

    /// Puts the tag of a positional record in its place, unless a field has.
    fn with_tag(&self, mut text: String, record: &Record, offset: u32) -> Result<String, String> {
        let (charset, tag) = (record.counts_bytes.then_some(self.charset), &record.tag);
        let end = offset as usize + width_of(tag, charset);
        text.extend(std::iter::repeat_n(' ', end.saturating_sub(width_of(&text, charset))));
        let index_at = |width: usize| {
            let mut indexes = text.char_indices().map(|it| it.0);
            indexes.find(|it| width_of(&text[..*it], charset) >= width).unwrap_or(text.len())
        };
        let range = index_at(offset as usize)..index_at(end);
        let found = &text[range.clone()];
        if found.chars().zip(tag.chars()).any(|(found, wanted)| found != ' ' && found != wanted) {
            return Err(format!("its fields put {found:?} where its tag {tag:?} belongs"));
        }
        text.replace_range(range, tag);
        Ok(text)
    }
}
