//! Follows the interchanges, groups and sets of a document, and checks their counts and control
//! numbers.

use std::sync::Arc;

use super::header::Header;
use super::scan::{Miss, Scanned, Scanner};
use super::syntax::{Level, Segment, Separators, Standard};
use crate::shorten;

/// The header of an interchange or a group is copied into each of its sets.
const HEADER_BYTES_MAX: usize = 1 << 10;

/// What an acknowledgement has a code for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    NoTrailer,
    ControlNumber,
    Count,
    Misplaced,
    Empty,
    Duplicate,
    /// No type takes the set.
    Unsupported,
    /// Of a set's segments.
    Content,
}

#[derive(Clone, Debug)]
pub(crate) struct Flaw {
    pub(crate) level: Level,
    pub(crate) cause: Cause,
    pub(crate) message: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// UNA.
    Advice,
    Header(Level),
    Trailer(Level),
    /// Within a set.
    Data,
    /// X12's TA1, which is like a set of one segment.
    Receipt,
    Stray,
}

pub(super) struct Step<'t> {
    pub(super) role: Role,
    /// Absent for a trailer that is missing.
    pub(super) segment: Option<Scanned<'t>>,
    pub(super) flaw: Option<Flaw>,
}

/// An interchange, a group or a set that has begun.
struct Open {
    level: Level,
    control: String,
    /// Of its groups, sets or segments.
    count: usize,
    has_content: bool,
}

pub(super) struct Nesting {
    scanner: Scanner,
    /// After a trailer, it is still that of what has ended.
    pub(super) header: Arc<Header>,
    open: Vec<Open>,
    follows_advice: bool,
}

impl Nesting {
    /// `bare` are the separators of a set with no envelope.
    pub(super) fn new(standard: Standard, bare: Separators) -> Self {
        let header = Header::bare(standard, bare).into();
        Self {
            scanner: Scanner::new(standard, bare),
            header,
            open: Vec::new(),
            follows_advice: false,
        }
    }

    pub(super) fn separators(&self) -> &Separators {
        &self.scanner.separators
    }

    /// The next step from `at`, which passes its segment.
    #[inline]
    pub(super) fn next<'t>(
        &mut self,
        text: &'t str,
        at: &mut usize,
        is_last: bool,
    ) -> Result<Option<Step<'t>>, Miss> {
        let (standard, innermost) = (self.header.standard, self.open.last().map(|it| it.level));
        let segment = self.scanner.next(text, *at, is_last)?;
        let role = segment.as_ref().map(|it| role_of(standard, it.tag(), innermost));
        let is_unclosed = |open: &Level| match role {
            None | Some(Role::Advice) => true,
            Some(Role::Header(level)) => *open >= level,
            Some(Role::Trailer(level)) => *open > level,
            Some(_) => false,
        };
        if let Some(level) = innermost.filter(is_unclosed) {
            let (noun, control) =
                (standard.noun(level), self.open.pop().map(|it| it.control).unwrap_or_default());
            let message = format!(
                "the {noun} {} has no {}; is it cut short?",
                shorten(&control, 40),
                standard.tags(level).trailer
            );
            let flaw = Some(Flaw { level, cause: Cause::NoTrailer, message });
            return Ok(Some(Step { role: Role::Trailer(level), segment: None, flaw }));
        }
        let Some((segment, mut role)) = segment.zip(role) else { return Ok(None) };
        if matches!(role, Role::Header(level) if level < Level::Set)
            && segment.text.len() > HEADER_BYTES_MAX
        {
            let why = format!(
                "{} is over {HEADER_BYTES_MAX} bytes long; is its terminator missing?",
                segment.tag()
            );
            return Err(Miss::Malformed(segment.start, why));
        }
        *at = segment.end;
        let is_in_place = match role {
            Role::Header(Level::Group) | Role::Receipt => innermost == Some(Level::Interchange),
            Role::Header(Level::Set) => {
                standard == Standard::Edifact || innermost != Some(Level::Interchange)
            }
            Role::Trailer(level) => innermost == Some(level),
            Role::Stray => false,
            _ => true,
        };
        let mut flaw = None;
        match role {
            _ if !is_in_place => {
                let message = format!(
                    "there is no place here for the segment {:?}",
                    shorten(&segment.text, 40)
                );
                (role, flaw) = (
                    Role::Stray,
                    Some(Flaw { level: Level::Interchange, cause: Cause::Misplaced, message }),
                );
            }
            Role::Data => self.open.iter_mut().next_back().into_iter().for_each(|it| it.count += 1),
            Role::Header(level) => self.begin(level, &segment, &text[segment.start..segment.end]),
            Role::Trailer(level) => flaw = self.end(level, &segment),
            Role::Receipt => {
                self.open[0].has_content = true;
                Arc::make_mut(&mut self.header).group = None;
            }
            Role::Advice | Role::Stray => {}
        }
        self.follows_advice = role == Role::Advice;
        Ok(Some(Step { role, segment: Some(segment), flaw }))
    }

    fn begin(&mut self, level: Level, scanned: &Scanned<'_>, written: &str) {
        let (standard, segment) =
            (self.header.standard, Segment::parse(&scanned.text, self.separators()));
        let control = segment.value(standard.tags(level).control).into();
        match self.open.last_mut() {
            Some(parent) => (parent.count, parent.has_content) = (parent.count + 1, true),
            None if self.follows_advice
                || level == Level::Interchange
                || self.header.interchange.is_some()
                || !self.header.has_advice =>
            {
                let line_end = ["\r\n", "\n"]
                    .into_iter()
                    .find(|it| written.trim_end_matches([' ', '\t']).ends_with(it))
                    .unwrap_or("");
                self.header = Header {
                    line_end,
                    has_advice: self.follows_advice,
                    ..Header::bare(standard, *self.separators())
                }
                .into();
            }
            None => {}
        }
        match level {
            Level::Interchange => Arc::make_mut(&mut self.header).interchange = Some(segment),
            Level::Group => Arc::make_mut(&mut self.header).group = Some(segment),
            Level::Set if self.open.len() < 2 && self.header.group.is_some() => {
                Arc::make_mut(&mut self.header).group = None
            }
            Level::Set => {}
        }
        self.open.push(Open {
            level,
            control,
            count: (level == Level::Set).into(),
            has_content: level == Level::Set,
        });
    }

    fn end(&mut self, level: Level, scanned: &Scanned<'_>) -> Option<Flaw> {
        let (standard, trailer) =
            (self.header.standard, Segment::parse(&scanned.text, self.separators()));
        let (open, Segment { tag, .. }, noun) = (self.open.pop()?, &trailer, standard.noun(level));
        let count = open.count + usize::from(level == Level::Set);
        let (own, said) =
            (shorten(&open.control, 40), [1, 2].map(|it| shorten(trailer.value(it), 40)));
        let (cause, message) = if open.control.is_empty() {
            (Cause::ControlNumber, format!("the {noun} has no control number"))
        } else if !is_same_number(trailer.value(2), &open.control) {
            (
                Cause::ControlNumber,
                format!("{tag} has the control number {:?}, and its {noun} has {own:?}", said[1]),
            )
        } else if trailer.value(1).parse() != Ok(count) {
            (
                Cause::Count,
                format!(
                    "{tag} has the count {:?}, and for the {noun} {own} that should be {count}",
                    said[0]
                ),
            )
        } else if !open.has_content {
            (Cause::Empty, format!("the {noun} {own} holds nothing"))
        } else {
            return None;
        };
        Some(Flaw { level, cause, message })
    }
}

/// Without the zeros that a control number may be padded with.
pub(crate) fn unpadded(control: &str) -> &str {
    control.trim_start_matches('0')
}

fn is_same_number(one: &str, other: &str) -> bool {
    !one.is_empty() && unpadded(one) == unpadded(other)
}

#[inline]
pub(super) fn role_of(standard: Standard, tag: &str, innermost: Option<Level>) -> Role {
    for level in [Level::Set, Level::Group, Level::Interchange] {
        let tags = standard.tags(level);
        if tag == tags.header {
            return Role::Header(level);
        } else if tag == tags.trailer {
            return Role::Trailer(level);
        }
    }
    match (standard, tag) {
        (Standard::Edifact, "UNA") => Role::Advice,
        _ if innermost == Some(Level::Set) => Role::Data,
        (Standard::X12, "TA1") => Role::Receipt,
        _ => Role::Stray,
    }
}
