//! The characters that divide EDI, and a segment in its parts.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::document::excerpt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Standard {
    X12,
    Edifact,
}

/// The tags that open and close an interchange, a group or a set.
#[derive(Clone, Copy)]
pub(crate) struct Tags {
    pub(crate) header: &'static str,
    pub(crate) trailer: &'static str,
    /// The position of the control number in the header, from 1.
    pub(crate) control: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Interchange,
    Group,
    /// X12's transaction set, or EDIFACT's message.
    Set,
}

impl Standard {
    pub(crate) fn tags(self, level: Level) -> Tags {
        let (header, trailer, control) = match (self, level) {
            (Self::X12, Level::Interchange) => ("ISA", "IEA", 13),
            (Self::X12, Level::Group) => ("GS", "GE", 6),
            (Self::X12, Level::Set) => ("ST", "SE", 2),
            (Self::Edifact, Level::Interchange) => ("UNB", "UNZ", 5),
            (Self::Edifact, Level::Group) => ("UNG", "UNE", 5),
            (Self::Edifact, Level::Set) => ("UNH", "UNT", 1),
        };
        Tags { header, trailer, control }
    }

    pub(crate) fn noun(self, level: Level) -> &'static str {
        match (self, level) {
            (_, Level::Interchange) => "interchange",
            (_, Level::Group) => "group",
            (Self::X12, Level::Set) => "set",
            (Self::Edifact, Level::Set) => "message",
        }
    }

    pub(crate) fn separators(self) -> Separators {
        match self {
            Self::X12 => Separators {
                element: '*',
                component: ':',
                segment: '~',
                repetition: Some('^'),
                release: None,
                decimal: '.',
            },
            Self::Edifact => Separators {
                element: '+',
                component: ':',
                segment: '\'',
                repetition: None,
                release: Some('?'),
                decimal: '.',
            },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Separators {
    pub(crate) element: char,
    pub(crate) component: char,
    /// `\n` stands for any line break.
    pub(crate) segment: char,
    pub(crate) repetition: Option<char>,
    /// Makes data of the character after it. X12 has none.
    pub(crate) release: Option<char>,
    pub(crate) decimal: char,
}

impl Separators {
    pub(crate) fn all(&self) -> impl Iterator<Item = char> + Clone + use<> {
        [self.element, self.component, self.segment]
            .into_iter()
            .chain(self.repetition)
            .chain(self.release)
    }

    /// With some replaced, by the keys of `separators`.
    pub(crate) fn with(mut self, others: &[(&str, char)]) -> Result<Self, String> {
        for &(key, character) in others {
            match key {
                "element" => self.element = character,
                "component" => self.component = character,
                "segment" => self.segment = character,
                _ => self.repetition = Some(character),
            }
        }
        self.check().map(|()| self)
    }

    pub(super) fn check(&self) -> Result<(), String> {
        for (index, character) in self.all().enumerate() {
            if character.is_ascii_alphanumeric() || character == ' ' {
                return Err(format!("{character:?} cannot be a separator"));
            } else if self.all().take(index).any(|it| it == character) {
                return Err(format!("{character:?} is two separators at once"));
            }
        }
        Ok(())
    }

    /// Where `separator` first is, and is not released.
    #[inline]
    pub(super) fn find(&self, text: &str, separator: char) -> Option<usize> {
        let first_byte = |it: char| it.encode_utf8(&mut [0; 4]).as_bytes()[0];
        let (wanted, release) =
            (first_byte(separator), first_byte(self.release.unwrap_or(separator)));
        let mut at = 0;
        loop {
            at += text.as_bytes()[at..].iter().position(|it| *it == wanted || *it == release)?;
            let mut rest = text[at..].chars();
            let found = rest.next();
            if found == Some(separator) {
                return Some(at);
            } else if found == self.release {
                // A line may have been broken between the two.
                rest.find(|it| !matches!(it, '\r' | '\n'));
            }
            at = text.len() - rest.as_str().len();
        }
    }

    #[inline]
    pub(super) fn split<'t>(
        &self,
        text: &'t str,
        separator: Option<char>,
    ) -> impl Iterator<Item = &'t str> + use<'t> {
        let (separators, mut rest) = (*self, Some(text));
        std::iter::from_fn(move || {
            let text = rest?;
            let found = separator.and_then(|it| Some((separators.find(text, it)?, it.len_utf8())));
            rest = found.map(|(at, length)| &text[at + length..]);
            Some(found.map_or(text, |(at, _)| &text[..at]))
        })
    }

    #[inline]
    pub(super) fn unescape<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let Some(release) = self.release.filter(|it| text.contains(*it)) else {
            return text.into();
        };
        let mut characters = text.chars();
        std::iter::from_fn(|| {
            characters
                .next()
                .and_then(|it| if it == release { characters.next() } else { Some(it) })
        })
        .collect()
    }

    fn escape(&self, value: &str, text: &mut String) -> Result<(), String> {
        for character in value.chars() {
            if matches!(character, '\r' | '\n') {
                return Err(format!(
                    "{:?} holds a line break, which EDI has no way to write; replace it",
                    excerpt(value)
                ));
            } else if self.all().any(|it| it == character) {
                text.push(self.release.ok_or_else(|| {
                    format!("{:?} holds the separator {character:?}, which X12 cannot escape; replace it, or give its type and its envelope other `separators`", excerpt(value))
                })?);
            }
            text.push(character);
        }
        Ok(())
    }

    /// EDIFACT's service string advice, which ends with its own terminator.
    pub(super) fn advice(&self) -> String {
        let [release, repetition] = [self.release, self.repetition].map(|it| it.unwrap_or(' '));
        String::from_iter([
            'U',
            'N',
            'A',
            self.component,
            self.element,
            self.decimal,
            release,
            repetition,
            self.segment,
        ])
    }
}

/// The occurrences of an element, each with its components.
pub(super) type Element = Vec<Vec<String>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Segment {
    pub(crate) tag: String,
    pub(super) elements: Vec<Element>,
}

impl Segment {
    /// One whose elements are all simple.
    pub(super) fn new(tag: &str, values: &[&str]) -> Self {
        Self {
            tag: tag.into(),
            elements: values.iter().map(|it| vec![vec![(*it).into()]]).collect(),
        }
    }

    /// `text` has no terminator.
    pub(super) fn parse(text: &str, separators: &Separators) -> Self {
        let mut parts = separators.split(text, Some(separators.element));
        let tag = parts.next().unwrap_or_default();
        let components = |text| {
            separators
                .split(text, Some(separators.component))
                .map(|it| separators.unescape(it).into())
                .collect()
        };
        let element = |text: &'_ str| -> Element { vec![vec![text.into()]] };
        let elements = match tag {
            // It names the separators, so they are data in it.
            "ISA" => parts.map(element).collect(),
            _ => parts
                .map(|it| separators.split(it, separators.repetition).map(components).collect())
                .collect(),
        };
        Self { tag: tag.into(), elements }
    }

    /// Positions count from 1, as the standards do. It is trimmed, and empty if it is absent.
    pub(crate) fn component(&self, element: usize, component: usize) -> &str {
        self.components(element).get(component - 1).map_or("", |it| it.trim())
    }

    pub(crate) fn value(&self, element: usize) -> &str {
        self.component(element, 1)
    }

    pub(super) fn components(&self, element: usize) -> &[String] {
        self.elements.get(element - 1).and_then(|it| it.first()).map_or(&[], |it| it)
    }

    pub(super) fn element_mut(&mut self, element: usize) -> &mut Element {
        self.elements.resize(self.elements.len().max(element), Vec::new());
        &mut self.elements[element - 1]
    }

    pub(super) fn set(&mut self, element: usize, components: &[impl AsRef<str>]) {
        *self.element_mut(element) = vec![components.iter().map(|it| it.as_ref().into()).collect()];
    }

    #[must_use]
    pub(super) fn with(mut self, element: usize, components: &[impl AsRef<str>]) -> Self {
        self.set(element, components);
        self
    }

    /// Adds it to `text`, with its terminator and without the empty parts at any end.
    pub(super) fn write(&self, separators: &Separators, text: &mut String) -> Result<(), String> {
        fn used<T>(all: &[T], has_data: impl Fn(&T) -> bool) -> impl Iterator<Item = (usize, &T)> {
            all[..all.iter().rposition(has_data).map_or(0, |it| it + 1)].iter().enumerate()
        }
        let has_data = |components: &Vec<String>| components.iter().any(|it| !it.is_empty());
        *text += &self.tag;
        for (position, element) in used(&self.elements, |it| it.iter().any(has_data)) {
            let blame = |why: String| format!("{}{:02}: {why}", self.tag, position + 1);
            text.push(separators.element);
            for (index, components) in used(element, has_data) {
                let no_repetition = || {
                    blame(
                        "it is repeated, and there is no `repetition` among the `separators`"
                            .into(),
                    )
                };
                text.extend(
                    (index > 0)
                        .then(|| separators.repetition.ok_or_else(no_repetition))
                        .transpose()?,
                );
                for (index, value) in used(components, |it| !it.is_empty()) {
                    text.extend((index > 0).then_some(separators.component));
                    match (&*self.tag, position + 1) {
                        ("ISA", 11 | 16) => *text += value,
                        _ => separators.escape(value, text).map_err(blame)?,
                    }
                }
            }
        }
        text.push(separators.segment);
        Ok(())
    }
}

pub(crate) fn is_tag(text: &str) -> bool {
    (2..=3).contains(&text.len())
        && text.as_bytes()[0].is_ascii_uppercase()
        && text.bytes().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit())
}

/// The encoding of each of EDIFACT's syntax identifiers that names one beyond ASCII.
pub(crate) fn encoding_of(syntax: &[u8]) -> Option<&'static str> {
    // Austria's medical reports name their code page.
    if syntax.starts_with(b"ANSI") {
        return Some("windows-1252");
    }
    Some(match syntax.strip_prefix(b"UNO")?.first()? {
        b'C' => "iso-8859-1",
        b'D' => "iso-8859-2",
        b'E' => "iso-8859-5",
        b'F' => "iso-8859-7",
        b'G' => "iso-8859-3",
        b'H' => "iso-8859-4",
        b'I' => "iso-8859-6",
        b'J' => "iso-8859-8",
        b'K' => "iso-8859-9",
        b'W' | b'Y' => "utf-8",
        _ => return None,
    })
}
