//! Finds the segments of a text, and the separators that each interchange names.
//!
//! A line break is never data. Unless it is what ends a segment, it is dropped wherever it stands.

use std::borrow::Cow;

use super::syntax::{Separators, Standard};

/// More than a header that names separators.
const HEADER_BYTES_MAX: usize = 1 << 10;

pub(super) struct Scanner {
    standard: Standard,
    /// For a set with no envelope.
    bare: Separators,
    pub(super) separators: Separators,
    has_begun: bool,
    follows_advice: bool,
}

pub(super) struct Scanned<'t> {
    /// Without its terminator or any line break.
    pub(super) text: Cow<'t, str>,
    pub(super) tag_length: usize,
    pub(super) start: usize,
    /// Past its terminator, and any white space after that.
    pub(super) end: usize,
}

pub(super) enum Miss {
    /// The text ends too soon, and is not the last.
    Starved,
    Malformed(usize, String),
}

impl Scanned<'_> {
    pub(super) fn tag(&self) -> &str {
        &self.text[..self.tag_length]
    }
}

fn is_line_break(character: char) -> bool {
    matches!(character, '\r' | '\n')
}

/// Each with the offset after it.
fn characters(text: &str) -> impl Iterator<Item = (usize, char)> + Clone {
    text.char_indices().filter(|it| !is_line_break(it.1)).map(|(at, it)| (at + it.len_utf8(), it))
}

impl Scanner {
    pub(super) fn new(standard: Standard, bare: Separators) -> Self {
        Self { standard, bare, separators: bare, has_begun: false, follows_advice: false }
    }

    /// The segment at `at`, or after the white space there.
    #[inline]
    pub(super) fn next<'t>(
        &mut self,
        text: &'t str,
        at: usize,
        is_last: bool,
    ) -> Result<Option<Scanned<'t>>, Miss> {
        let start = self.skip(text, at);
        let rest = &text[start..];
        if !is_last && rest.len() < HEADER_BYTES_MAX {
            return Err(Miss::Starved);
        } else if rest.is_empty() {
            return Ok(None);
        }
        let may_be_header = !self.has_begun
            || matches!(
                (self.standard, rest.as_bytes()),
                (Standard::X12, [b'I', b'S' | b'\r' | b'\n', ..]) | (Standard::Edifact, [b'U', ..])
            );
        let advice = if may_be_header {
            self.learn(rest).map_err(|why| Miss::Malformed(start, why))?
        } else {
            None
        };
        let terminator = self.separators.segment;
        let length = advice.or_else(|| match terminator {
            '\n' => memchr::memchr2(b'\r', b'\n', rest.as_bytes()),
            _ => self.separators.find(rest, terminator),
        });
        let end = length.map_or(text.len(), |it| self.skip(text, start + it));
        if !is_last && end == text.len() {
            return Err(Miss::Starved);
        }
        (self.has_begun, self.follows_advice) = (true, advice.is_some());
        let written = length.map_or(rest.trim_end_matches(|it: char| it <= ' '), |it| &rest[..it]);
        let text: Cow<'_, str> = match written.bytes().any(|it| is_line_break(it.into())) {
            true => written.replace(is_line_break, "").into(),
            false => written.into(),
        };
        let tag_length = if advice.is_some() {
            3
        } else {
            self.separators.find(&text, self.separators.element).unwrap_or(text.trim_end().len())
        };
        Ok(Some(Scanned { text, tag_length, start, end }))
    }

    /// Passes terminators, and what editors and transfers leave between segments.
    #[inline]
    fn skip(&self, text: &str, at: usize) -> usize {
        let is_filler = |it| {
            it == self.separators.segment
                || matches!(it, ' ' | '\t' | '\r' | '\n' | '\0' | '\x1A' | '\u{FEFF}')
        };
        text.len() - text[at..].trim_start_matches(is_filler).len()
    }

    /// Takes the separators that `rest` starts by naming, if it does. Returns the length of an
    /// advice, up to its terminator.
    fn learn(&mut self, rest: &str) -> Result<Option<usize>, String> {
        let rest = &rest[..rest.floor_char_boundary(HEADER_BYTES_MAX)];
        let mut start = ['\0'; 10];
        start.iter_mut().zip(characters(rest)).for_each(|(place, (_, it))| *place = it);
        let mut advice = None;
        self.separators = match (self.standard, start) {
            (Standard::X12, ['I', 'S', 'A', element, ..]) if !element.is_ascii_alphanumeric() => {
                of_isa(rest, element)?
            }
            (Standard::X12, ['S', 'T', element, ..])
                if !self.has_begun && !element.is_ascii_alphanumeric() =>
            {
                let is_data =
                    |it: char| it.is_ascii_alphanumeric() || it == element || " .-_".contains(it);
                let segment = rest.chars().find(|it| !is_data(*it)).unwrap_or(self.bare.segment);
                Separators {
                    element,
                    segment: if is_line_break(segment) { '\n' } else { segment },
                    ..self.bare
                }
            }
            (
                Standard::Edifact,
                ['U', 'N', 'A', component, element, decimal, release, repetition, ..],
            ) => {
                let (after, _) = characters(rest).nth(7).ok_or("the document ends in its UNA")?;
                let [release, repetition] =
                    [release, repetition].map(|it| Some(it).filter(|it| *it != ' '));
                advice = Some(after);
                Separators {
                    element,
                    component,
                    segment: terminator(&rest[after..])?,
                    repetition,
                    release,
                    decimal,
                }
            }
            (Standard::Edifact, ['U', 'N', 'B', element, .., version]) => {
                let usual = self.standard.separators();
                let named = match element {
                    _ if self.follows_advice => self.separators,
                    // The information separators, which are UNOB's own.
                    '\x1D' => Separators {
                        element,
                        component: '\x1F',
                        segment: '\x1C',
                        release: None,
                        ..usual
                    },
                    _ => Separators { repetition: Some('*'), ..usual },
                };
                Separators { repetition: named.repetition.filter(|_| version >= '4'), ..named }
            }
            (Standard::Edifact, ['U', 'N', 'H', ..]) => return Ok(None),
            _ if self.has_begun => return Ok(None),
            (Standard::X12, _) => {
                return Err("X12 starts with ISA, or with ST if it has no envelope".into());
            }
            (Standard::Edifact, _) => {
                return Err(
                    "EDIFACT starts with UNA or UNB, or with UNH if it has no envelope".into()
                );
            }
        };
        self.separators.check().map(|()| advice).map_err(|why| format!("in its header, {why}"))
    }
}

/// The elements of ISA have fixed widths, but not every sender keeps to them.
fn of_isa(rest: &str, element: char) -> Result<Separators, String> {
    let after = |count: usize| {
        let mut all = characters(rest);
        all.by_ref().filter(|it| it.1 == element).nth(count - 1).and_then(|_| all.next())
    };
    let ((_, repetition), (end, component)) =
        after(11).zip(after(16)).ok_or("ISA needs 16 elements, and has fewer")?;
    // Before version 00402, ISA11 is a letter.
    let repetition =
        Some(repetition).filter(|it| !it.is_ascii_alphanumeric() && ![' ', element].contains(it));
    Ok(Separators {
        element,
        component,
        segment: terminator(&rest[end..])?,
        repetition,
        release: None,
        decimal: '.',
    })
}

/// The one that `rest` starts with. A line break is one only if a segment follows.
fn terminator(rest: &str) -> Result<char, String> {
    let next = characters(rest).next().map(|it| it.1);
    match (rest.starts_with(is_line_break), next) {
        (true, next)
            if next.is_none_or(|it| it.is_ascii_alphanumeric() || it == ' ' || it == '\t') =>
        {
            Ok('\n')
        }
        (_, next) => next.ok_or_else(|| "the document ends in its header".into()),
    }
}
