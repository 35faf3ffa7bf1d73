//! From the text of a flat file to XML.

use std::borrow::Cow;
use std::ops::Range;

use super::expectation::{field_name, mismatch};
use super::matcher::{Find, Matcher, Progress, Window};
use super::program::{FieldStep, Program};
use crate::document::DocumentError;
use crate::document::stream::TextStream;
use crate::document::translation::XmlText;

/// An offset in the window, and what is wrong there.
type Flaw = (usize, String);

/// Where a record starts, or a field is.
pub(super) struct Place {
    pub(super) range: Range<usize>,
    /// The index of the record or the field in the program.
    pub(super) record: Option<usize>,
    pub(super) field: Option<usize>,
    pub(super) is_element: bool,
}

pub(super) struct Reader<'p> {
    program: &'p Program,
    matcher: Matcher<'p>,
    xml: XmlText,
    /// For each open element, where its start tag ends. `None` once that has been handed on.
    open: Vec<Option<usize>>,
    places: Option<Vec<Place>>,
    /// Where the window starts.
    base: usize,
    is_done: bool,
}

pub(super) fn read(program: &Program, text: &str) -> Result<String, DocumentError> {
    Reader::new(program, text.len()).whole(text).map(|it| it.xml.text)
}

/// The XML of a text, and the places of its records and fields in order.
pub(super) fn read_with_places(
    program: &Program,
    text: &str,
) -> Result<(String, Vec<Place>), DocumentError> {
    let reader =
        Reader { places: Some(Vec::new()), ..Reader::new(program, text.len()) }.whole(text)?;
    Ok((reader.xml.text, reader.places.unwrap_or_default()))
}

impl<'p> Reader<'p> {
    pub(super) fn new(program: &'p Program, size: usize) -> Self {
        let (matcher, xml) = (Matcher::new(program), XmlText::new(size));
        Self { program, matcher, xml, open: Vec::new(), places: None, base: 0, is_done: false }
    }

    fn whole(mut self, text: &str) -> Result<Self, DocumentError> {
        while !self.is_done {
            let flawed =
                |(offset, why): Flaw| DocumentError::after(&text.as_bytes()[..offset], why);
            self.go_on(Window { text, base: 0, is_last: true }).map_err(flawed)?;
        }
        Ok(self)
    }

    /// The next piece of the XML of a large file.
    pub(super) fn next_piece(
        &mut self,
        stream: &mut TextStream<'_>,
    ) -> Result<Option<String>, DocumentError> {
        if self.is_done {
            return Ok(None);
        }
        let window = Window { text: &stream.window, base: self.base, is_last: stream.is_last };
        if self.go_on(window).map_err(|(offset, why)| stream.error(offset, why))? {
            let settled = self.matcher.settled();
            stream.consume(settled - std::mem::replace(&mut self.base, settled));
            stream.fill()?;
        }
        // An attribute may yet come for any open element. Only the root's may be far behind.
        let kept = self
            .open
            .iter()
            .skip(1)
            .flatten()
            .copied()
            .find(|it| self.xml.text.len() - it < 1 << 20);
        let length = kept.unwrap_or(self.xml.text.len());
        let is_early = !self.is_done && self.xml.text.len() < 64 << 10;
        let length = if is_early { 0 } else { length };
        self.open.iter_mut().for_each(|it| *it = it.and_then(|it| it.checked_sub(length)));
        Ok(Some(self.xml.text.drain(..length).as_str().into()))
    }

    /// Returns whether the window ends too soon.
    fn go_on(&mut self, window: Window<'_>) -> Result<bool, Flaw> {
        let progress = self.matcher.run(window);
        if let Progress::Failed = progress {
            let offset = self.matcher.furthest.saturating_sub(window.base);
            return Err((
                offset,
                mismatch(self.program, &self.matcher.expected, &window.text[offset..]),
            ));
        }
        for find in Vec::from_iter(self.matcher.take_finds()) {
            self.add(find, window)?;
        }
        self.is_done = matches!(progress, Progress::Done);
        Ok(matches!(progress, Progress::Starved))
    }

    #[inline]
    fn add(&mut self, find: Find, window: Window<'_>) -> Result<(), Flaw> {
        match find {
            Find::Open { record, at } => {
                let element = &self.program.records[record].element;
                if !element.qualified.is_empty() {
                    self.xml.open(&element.start);
                    self.xml.check_size().map_err(|why| (at - window.base, why))?;
                    self.open.push(Some(self.xml.text.len() - 1));
                    let place = Place {
                        range: at..at,
                        record: Some(record),
                        field: None,
                        is_element: true,
                    };
                    self.places.iter_mut().zip([place]).for_each(|(all, it)| all.push(it));
                }
            }
            Find::Close { record } => {
                let element = &self.program.records[record].element;
                if !element.qualified.is_empty() {
                    self.xml.close(&element.qualified);
                    self.open.pop();
                }
            }
            Find::Field { field, start, end } => {
                let written = &window.text[start - window.base..end - window.base];
                let is_element = self.field(field, written).map_err(|why| {
                    (start - window.base, format!("in {}: {why}", field_name(self.program, field)))
                })?;
                if let Some(places) = &mut self.places {
                    places.push(Place {
                        range: start..end,
                        record: None,
                        field: Some(field),
                        is_element,
                    });
                }
            }
        }
        Ok(())
    }

    /// Returns whether it has become an element.
    #[inline]
    fn field(&mut self, field: usize, written: &str) -> Result<bool, String> {
        let step = &self.program.fields[field];
        let value = value(step, self.program.records[step.record].layout.escape, written)?;
        if value.is_empty() && step.layout.hides_empty {
            return Ok(false);
        } else if !step.layout.is_attribute {
            return self.xml.leaf(&step.element.qualified, &value).map(|()| true);
        }
        let Some(Some(tag_end)) = self.open.last_mut() else {
            return Err("an attribute cannot follow this much of its record in a large file".into());
        };
        *tag_end += self.xml.attribute(*tag_end, &step.element.qualified, &value)?;
        Ok(false)
    }
}

#[inline]
fn value<'a>(
    step: &FieldStep,
    escape: Option<char>,
    written: &'a str,
) -> Result<Cow<'a, str>, String> {
    let layout = &step.layout;
    let mut text = match layout.pad {
        // Zero is not an empty number.
        Some('0')
            if !written.is_empty()
                && written.bytes().all(|it| it == b'0')
                && layout.conversion.is_none() =>
        {
            "0"
        }
        Some('0') if layout.conversion.is_some() => written,
        Some(pad) if layout.is_right_justified => written.trim_start_matches(pad),
        Some(pad) => written.trim_end_matches(pad),
        None => written,
    };
    let wrap = layout.wrap.filter(|wrap| text.starts_with(*wrap));
    if let Some(wrap) = wrap {
        let inside = &text[wrap.len_utf8()..];
        text = &inside[..inside.rfind(wrap).unwrap_or(inside.len())];
    }
    let is_special = |it: char| Some(it) == escape || Some(it) == wrap;
    let mut value = Cow::from(text);
    if (escape.is_some() || wrap.is_some()) && text.contains(is_special) {
        let mut characters = text.chars();
        let unescaped = || {
            characters
                .next()
                .and_then(|it| if is_special(it) { characters.next() } else { Some(it) })
        };
        value = std::iter::from_fn(unescaped).collect();
    }
    match &layout.conversion {
        Some(_) if value.trim().is_empty() => Ok("".into()),
        Some(conversion) => conversion.read(value.trim()).map(Cow::from),
        None => Ok(value),
    }
}
