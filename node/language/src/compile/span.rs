//! Places in a definition's text.
//!
//! Invariant: a span lies inside its file's text, on character boundaries.

use std::ops::Range;
use std::rc::Rc;

use crate::{Location, Name};

/// Decoded text, whose only line break is `\n`.
pub(super) struct File {
    pub name: Name,
    pub text: String,
    line_starts: Vec<usize>,
}

impl File {
    /// The name under which a `--set` is shown.
    pub(super) const OVERRIDE: &str = "--set";

    pub(super) fn new(name: &str, text: &str) -> Rc<Self> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let breaks = text.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts = std::iter::once(0).chain(breaks).collect();
        Rc::new(Self { name: name.into(), text, line_starts })
    }

    pub(super) fn span(self: &Rc<Self>, range: Range<usize>) -> Span {
        let start = self.text.floor_char_boundary(range.start);
        let end = self.text.ceil_char_boundary(range.end).max(start);
        Span { file: Rc::clone(self), range: start..end }
    }

    /// The number, from 1, and the extent of the line that holds `offset`.
    pub(super) fn line_at(&self, offset: usize) -> (usize, Range<usize>) {
        let number = self.line_starts.partition_point(|&start| start <= offset);
        let end = self.line_starts.get(number).map_or(self.text.len(), |next| next - 1);
        (number, self.line_starts[number - 1]..end)
    }
}

#[derive(Clone)]
pub(super) struct Span {
    pub file: Rc<File>,
    pub range: Range<usize>,
}

impl Span {
    pub(super) fn text(&self) -> &str {
        &self.file.text[self.range.clone()]
    }

    pub(super) fn location(&self) -> Location {
        let (line, _) = self.file.line_at(self.range.start);
        Location { file: self.file.name.clone(), line: u32::try_from(line).unwrap_or(u32::MAX) }
    }
}
