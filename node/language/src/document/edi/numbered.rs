//! The tree of a set that has no schema: a segment is named by its tag, and a field by its position.

use roxmltree::Node;

use super::Options;
use super::builder::{Builder, Out};
use super::problem::{Checked, Problem, Wrong};
use super::syntax::{Segment, is_tag};
use crate::document::WriteError;
use crate::document::translation::{elements_in, expect_attributes, fault, local_name, value_of};

/// Positions are written with two digits.
const POSITIONS_MAX: usize = 99;

pub(super) struct Numbered<'a> {
    options: &'a Options,
    root: String,
    /// The open loops, outermost first.
    open: Vec<&'a str>,
    /// Of the field that is being written.
    name: String,
}

impl<'a> Numbered<'a> {
    pub(super) fn new(options: &'a Options, kind: &str, out: &mut Out) -> Self {
        let root = options.standard.root_name(kind);
        out.open(&root);
        Self { options, root, open: Vec::new(), name: String::new() }
    }

    fn members(&self, name: &str) -> &'a [String] {
        self.options.loops.iter().find(|it| it.0 == name).map_or(&[], |it| &it.1)
    }

    /// Closes the loops that the segment is not in, and opens the one that it begins.
    fn enter(&mut self, tag: &str, out: &mut Out) {
        let begins = |name: &&'a String| self.members(name).first().is_some_and(|it| it == tag);
        let (mut depth, mut begun) = (self.open.len(), None);
        while depth > 0 {
            let members = &self.members(self.open[depth - 1])[1..];
            begun = members.iter().find(begins);
            if begun.is_some() || members.iter().any(|it| it == tag) {
                break;
            }
            depth -= 1;
        }
        if depth == 0 {
            begun = self.options.loops.iter().map(|it| &it.0).find(begins);
        }
        self.open.drain(depth..).rev().for_each(|it| out.xml.close(it));
        if let Some(name) = begun {
            out.open(name);
            self.open.push(name);
        }
    }

    #[inline]
    fn element(&mut self, text: &str, out: &mut Out) -> Checked {
        let separators = out.separators;
        let is_composite = separators.find(text, separators.component).is_some()
            || self.options.composites.contains(&self.name);
        if !is_composite {
            return out.leaf(&self.name, &separators.unescape(text));
        }
        out.open(&self.name);
        let length = self.name.len();
        for (index, component) in separators
            .split(text, Some(separators.component))
            .enumerate()
            .filter(|it| !it.1.is_empty())
        {
            let [tens, ones] = digits(index).map_err(|it| it.in_component(index))?;
            self.name.push('_');
            self.name.extend((tens != '0').then_some(tens).into_iter().chain([ones]));
            out.leaf(&self.name, &separators.unescape(component))
                .map_err(|it| it.in_component(index))?;
            self.name.truncate(length);
        }
        out.xml.close(&self.name);
        Ok(())
    }
}

/// Of the position that has this index.
#[inline]
fn digits(index: usize) -> Result<[char; 2], Box<Problem>> {
    if index >= POSITIONS_MAX {
        return Err(Problem::new(Wrong::TooMany, format!("there are more than {POSITIONS_MAX}")));
    }
    Ok([(index + 1) / 10, (index + 1) % 10].map(|it| char::from(b'0' + it as u8)))
}

impl Builder for Numbered<'_> {
    fn segment(&mut self, tag: &str, elements: Option<&str>, out: &mut Out) -> Checked {
        if !self.options.loops.is_empty() {
            self.enter(tag, out);
        }
        out.open(tag);
        let separators = out.separators;
        self.name.replace_range(.., tag);
        for (index, element) in separators
            .split(elements.unwrap_or_default(), Some(separators.element))
            .enumerate()
            .filter(|it| !it.1.is_empty())
        {
            self.name.truncate(tag.len());
            self.name.extend(digits(index).map_err(|it| it.in_element(index))?);
            for occurrence in separators.split(element, separators.repetition) {
                self.element(occurrence, out).map_err(|it| it.in_element(index))?;
            }
        }
        out.xml.close(tag);
        Ok(())
    }

    fn finish(&mut self, out: &mut Out) -> Checked {
        self.open.drain(..).rev().chain([&*self.root]).for_each(|it| out.xml.close(it));
        Ok(())
    }
}

/// Each segment in an element, with the element that it is from. Any name but a tag is a loop.
pub(super) fn segments<'a>(
    parent: Node<'a, 'a>,
    found: &mut Vec<(Segment, Node<'a, 'a>)>,
) -> Result<(), WriteError> {
    expect_attributes(parent, std::iter::empty())?;
    for child in elements_in(parent)? {
        match local_name(child) {
            tag if is_tag(tag) => found.push((segment(child, tag)?, child)),
            _ => segments(child, found)?,
        }
    }
    Ok(())
}

fn segment(node: Node<'_, '_>, tag: &str) -> Result<Segment, WriteError> {
    expect_attributes(node, std::iter::empty())?;
    let mut segment = Segment::new(tag, &[]);
    for field in elements_in(node)? {
        let mut components = Vec::new();
        if field.first_element_child().is_none() {
            components.push(value_of(field)?);
        } else {
            expect_attributes(field, std::iter::empty())?;
            for component in elements_in(field)? {
                let position = position(component, &format!("{}_", local_name(field)), "2")?;
                components.resize(components.len().max(position), String::new());
                if !std::mem::replace(&mut components[position - 1], value_of(component)?)
                    .is_empty()
                {
                    return Err(fault(component, "a component cannot repeat"));
                }
            }
        }
        segment.element_mut(position(field, tag, "02")?).push(components);
    }
    Ok(segment)
}

fn position(node: Node<'_, '_>, start: &str, example: &str) -> Result<usize, WriteError> {
    let number = local_name(node).strip_prefix(start).and_then(|it| it.parse().ok());
    number.filter(|it| (1..=POSITIONS_MAX).contains(it)).ok_or_else(|| {
        fault(node, format!("expected a name with a position, such as {start}{example}; a loop needs a name unlike a tag"))
    })
}
