//! Cuts a document into its sets, and the segments of their envelopes.

use std::sync::Arc;

use super::EdiCodec;
use super::header::Header;
use super::nesting::{Flaw, Nesting, Role};
use super::scan::Miss;
use super::syntax::{Level, Segment};
use crate::document::DocumentError;
use crate::document::error::position_after;
use crate::document::stream::{TextStream, shift};

/// Their texts, joined, are the whole document.
pub(crate) struct Cut {
    pub(crate) kind: CutKind,
    pub(crate) text: String,
    pub(crate) header: Arc<Header>,
    /// The first of a set, or the trailer of a group.
    pub(crate) segment: Segment,
    /// With the line and the column where it shows.
    pub(crate) flaw: Option<(Flaw, (u32, u32))>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CutKind {
    Header(Level),
    Set,
    /// It has no text if it is missing.
    Trailer(Level),
    Stray,
}

pub(crate) struct Cutter<'a> {
    pub(crate) stream: TextStream<'a>,
    nesting: Nesting,
    at: usize,
    /// An offset in the window and its position, from which that of the next flaw is counted.
    located: Option<(usize, (u32, u32))>,
    /// The most that a set may take.
    limit: usize,
}

impl<'a> Cutter<'a> {
    pub(crate) fn new(codec: &EdiCodec, stream: TextStream<'a>, limit: usize) -> Self {
        Self { stream, nesting: codec.nesting(), at: 0, located: None, limit }
    }

    pub(crate) fn next(&mut self) -> Result<Option<Cut>, DocumentError> {
        let (mut text, mut segment) = (String::new(), Segment::default());
        loop {
            let (window, from) = (&self.stream.window, self.at);
            let step = match self.nesting.next(window, &mut self.at, self.stream.is_last) {
                Ok(Some(step)) => step,
                Ok(None) if text.is_empty() => return Ok(None),
                Ok(None) => return Err(self.stream.error(from, "the document ends after its UNA")),
                Err(Miss::Malformed(offset, why)) => return Err(self.stream.error(offset, why)),
                Err(Miss::Starved) => {
                    self.stream.consume(std::mem::take(&mut self.at));
                    self.located = None;
                    self.stream.fill()?;
                    continue;
                }
            };
            text += &window[from..self.at];
            if text.len() > self.limit {
                let message =
                    format!("the set here is over the limit of {} bytes on a message", self.limit);
                return Err(self.stream.error(from, message));
            }
            if let (
                Role::Header(Level::Set) | Role::Receipt | Role::Trailer(Level::Group),
                Some(it),
            ) = (step.role, &step.segment)
            {
                segment = Segment::parse(&it.text, self.nesting.separators());
            }
            let kind = match step.role {
                Role::Advice | Role::Header(Level::Set) | Role::Data => continue,
                Role::Trailer(Level::Set) | Role::Receipt => CutKind::Set,
                Role::Header(level) => CutKind::Header(level),
                Role::Trailer(level) => CutKind::Trailer(level),
                Role::Stray => CutKind::Stray,
            };
            let flaw = step.flaw.map(|it| {
                let (start, position) = self.located.unwrap_or((0, self.stream.position_at(0)));
                let position = shift(position, position_after(&window.as_bytes()[start..from]));
                self.located = Some((from, position));
                (it, position)
            });
            return Ok(Some(Cut {
                kind,
                text,
                header: self.nesting.header.clone(),
                segment,
                flaw,
            }));
        }
    }
}
