//! Finds the records and fields in a text, by running a [`Program`].
//!
//! Where a layout allows several readings it takes the longest, and comes back to try the others if
//! that leads nowhere. It can come back only so far, and only so often. So its time is linear, and
//! it needs no more than a window of the text.

use std::collections::VecDeque;

use super::conversion::Conversion;
use super::delimiters::{Delimiters, length_at};
use super::layout::Order;
use super::program::{FieldStep, Operation, Program, RecordStep, Rivals};

/// How many choices stay open, which is about as many lines, and how far back they may lie.
const CHOICES_MAX: usize = 512;
pub(super) const CHOICE_BYTES_MAX: usize = 1 << 20;
/// How much may be read in vain before a file's error is taken as certain, beside what each record
/// of the layout may waste of each byte.
const WASTE_ALLOWED: usize = 2 << 20;
/// More than a tag or a delimiter.
const LOOKAHEAD_BYTES: usize = 1 << 10;
const FINDS_AT_ONCE: usize = 16 << 10;
const EXPECTATIONS_MAX: usize = 6;

/// Offsets count from the start of the document.
#[derive(Clone, Copy)]
pub(super) enum Find {
    Open {
        record: usize,
        at: usize,
    },
    Close {
        record: usize,
    },
    /// With any padding and wrap characters.
    Field {
        field: usize,
        start: usize,
        end: usize,
    },
}

/// The part of a document that is at hand.
#[derive(Clone, Copy)]
pub(super) struct Window<'a> {
    pub(super) text: &'a str,
    /// Where it starts in the document.
    pub(super) base: usize,
    pub(super) is_last: bool,
}

pub(super) enum Progress {
    Done,
    /// It goes on once its finds have been taken.
    Paused,
    /// The window ends too soon.
    Starved,
    /// See [`Matcher::expected`].
    Failed,
}

struct Choice {
    operation: usize,
    at: usize,
    /// How many finds and changes there had been.
    finds: usize,
    changes: usize,
}

enum Miss {
    /// What the operation wants is not at this offset of the window.
    At(usize),
    /// Another reading is to be tried, though the text is not at fault.
    Quiet,
    Starved,
}

/// A list from whose start items are dropped, while each keeps its number.
struct Tail<T> {
    items: VecDeque<T>,
    dropped: usize,
}

impl<T> Tail<T> {
    fn new() -> Self {
        Self { items: VecDeque::new(), dropped: 0 }
    }

    fn count(&self) -> usize {
        self.dropped + self.items.len()
    }

    fn truncate(&mut self, count: usize) {
        self.items.truncate(count.saturating_sub(self.dropped));
    }

    fn drain_to(&mut self, count: usize) -> impl Iterator<Item = T> {
        self.items.drain(..count - std::mem::replace(&mut self.dropped, count))
    }
}

pub(super) struct Matcher<'p> {
    program: &'p Program,
    operation: usize,
    at: usize,
    counters: Vec<usize>,
    /// The earlier values of counters, for coming back to a choice.
    changes: Tail<(usize, usize)>,
    choices: Tail<Choice>,
    finds: Tail<Find>,
    wasted: usize,
    /// The furthest offset at which something was missed, and the operations that missed it, each
    /// with the record or the field that had been found last.
    pub(super) furthest: usize,
    pub(super) expected: Vec<(usize, Option<Find>)>,
}

/// A window, as one run reads it.
struct Text<'a> {
    text: &'a str,
    bytes: &'a [u8],
    base: usize,
    is_last: bool,
    /// Where the data ends. Only blank lines follow.
    end: usize,
}

impl Text<'_> {
    fn is_at(&self, at: usize, delimiters: &Delimiters) -> bool {
        at >= self.end || delimiters.start(&self.bytes[at..], self.is_last)
    }

    /// Fails if more of the document could change what has been found up to `at`.
    fn expect_beyond(&self, at: usize) -> Result<(), Miss> {
        if !self.is_last && at + LOOKAHEAD_BYTES > self.end { Err(Miss::Starved) } else { Ok(()) }
    }
}

impl<'p> Matcher<'p> {
    pub(super) fn new(program: &'p Program) -> Self {
        Self {
            program,
            operation: 0,
            at: 0,
            counters: vec![0; program.counters],
            changes: Tail::new(),
            choices: Tail::new(),
            finds: Tail::new(),
            wasted: 0,
            furthest: 0,
            expected: Vec::new(),
        }
    }

    /// The finds that no other reading can replace any more.
    pub(super) fn take_finds(&mut self) -> impl Iterator<Item = Find> {
        let oldest = self.choices.items.front().map(|it| (it.finds, it.changes));
        let (finds, changes) = oldest.unwrap_or((self.finds.count(), self.changes.count()));
        self.changes.drain_to(changes).for_each(drop);
        self.finds.drain_to(finds)
    }

    /// The offset before which it needs no text, once its finds have been taken.
    pub(super) fn settled(&self) -> usize {
        self.choices.items.front().map_or(self.at, |it| it.at)
    }

    pub(super) fn run(&mut self, Window { text, base, is_last }: Window<'_>) -> Progress {
        let bytes = text.as_bytes();
        let data = bytes
            .iter()
            .rposition(|it| !self.program.last_blanks.contains(it))
            .map_or(0, |it| it + 1);
        let end = memchr::memchr2(b'\r', b'\n', &bytes[data..]).map_or(bytes.len(), |it| data + it);
        let text = Text { text, bytes, base, is_last, end };
        let pause_at = self.finds.count() + FINDS_AT_ONCE;
        while self.finds.count() < pause_at {
            let at = self.at - base;
            match text.expect_beyond(at).and_then(|()| self.step(&text, at)) {
                Ok(at) if self.operation < self.program.operations.len() => self.at = base + at,
                Ok(_) => {
                    self.choices.items.clear();
                    return Progress::Done;
                }
                Err(Miss::Starved) => return Progress::Starved,
                Err(Miss::At(at)) if self.miss(base + at) => {}
                Err(Miss::Quiet) if self.go_back(self.at) => {}
                Err(_) => return Progress::Failed,
            }
        }
        Progress::Paused
    }

    /// Returns whether there is another reading to try.
    fn miss(&mut self, at: usize) -> bool {
        if at > self.furthest {
            self.furthest = at;
            self.expected.clear();
        }
        if at == self.furthest
            && self.expected.len() < EXPECTATIONS_MAX
            && self.expected.iter().all(|it| it.0 != self.operation)
        {
            let last = self.finds.items.iter().rfind(|it| !matches!(it, Find::Close { .. }));
            self.expected.push((self.operation, last.copied()));
        }
        self.go_back(at)
    }

    fn go_back(&mut self, from: usize) -> bool {
        let Some(choice) = self.choices.items.pop_back() else { return false };
        self.wasted += from.max(self.at) - choice.at + self.finds.count() - choice.finds + 1;
        while self.changes.count() > choice.changes
            && let Some((counter, value)) = self.changes.items.pop_back()
        {
            self.counters[counter] = value;
        }
        self.finds.truncate(choice.finds);
        (self.operation, self.at) = (choice.operation, choice.at);
        self.wasted < WASTE_ALLOWED + (8 + self.program.records.len()) * self.furthest
    }

    fn set(&mut self, counter: usize, value: usize) {
        self.changes
            .items
            .push_back((counter, std::mem::replace(&mut self.counters[counter], value)));
    }

    fn keep_open(&mut self, operation: usize) {
        let (at, finds, changes) = (self.at, self.finds.count(), self.changes.count());
        while self.choices.items.len() >= CHOICES_MAX
            || self.choices.items.front().is_some_and(|it| it.at + CHOICE_BYTES_MAX < at)
        {
            self.choices.items.pop_front();
            self.choices.dropped += 1;
        }
        self.choices.items.push_back(Choice { operation, at, finds, changes });
    }

    /// Runs one operation at an offset of the window, and returns the offset after it. If it is
    /// starved, it has changed nothing.
    #[inline]
    fn step(&mut self, text: &Text<'_>, mut at: usize) -> Result<usize, Miss> {
        let (program, mut next) = (self.program, self.operation + 1);
        match program.operations[self.operation] {
            Operation::Enter { record } => {
                let step = &program.records[record];
                at = self.tag(text, step, at)?;
                self.set(step.counter, 0);
                self.set(step.counter + 1, self.choices.count());
                self.finds.items.push_back(Find::Open { record, at: self.at });
            }
            Operation::Leave { record } => {
                let step = &program.records[record];
                if step.is_closed && text.is_at(at, &step.outer) {
                    self.choices.truncate(self.counters[step.counter + 1]);
                }
                self.finds.items.push_back(Find::Close { record });
            }
            Operation::Before { record, repeats, .. } => {
                let is_repeat = repeats.is_some_and(|counter| self.counters[counter] > 0);
                let step = &program.records[record];
                at = self.before(text, step, is_repeat, at)?;
                match step.layout.order {
                    Order::Postfix => self.set(step.counter, text.base + at + 1),
                    _ if self.counters[step.counter] == 0 => self.set(step.counter, 1),
                    _ => {}
                }
            }
            Operation::After { record } => at = self.after(text, &program.records[record], at)?,
            Operation::Field { field } => {
                let step = &program.fields[field];
                let (start, end) = match step.layout.width {
                    Some(width) => self.positional(text, step, width, at)?,
                    None => (at, self.delimited(text, step, at)?),
                };
                self.finds.items.push_back(Find::Field {
                    field,
                    start: text.base + start,
                    end: text.base + end,
                });
                at = end;
            }
            Operation::Empty { field } => {
                self.finds.items.push_back(Find::Field { field, start: self.at, end: self.at });
            }
            Operation::Gap { record } if text.is_at(at, &program.records[record].inner) => {}
            Operation::Gap { .. } => return Err(Miss::Quiet),
            Operation::IfEnded { record, to } => {
                let RecordStep { layout, outer, counter, .. } = &program.records[record];
                let is_first = layout.order == Order::Infix
                    && layout.tag_offset.is_none()
                    && self.counters[*counter] == 0;
                if !is_first && text.is_at(at, outer) {
                    next = to;
                }
            }
            Operation::Try { to } => self.keep_open(to),
            Operation::Jump { to } => next = to,
            Operation::Begin { counter } => self.set(counter, 0),
            Operation::Repeat { counter, min, max, exit, rivals } => {
                let turns = self.counters[counter];
                self.set(counter + 1, self.at);
                if turns >= max as usize || (turns >= min as usize && at >= text.end) {
                    next = exit;
                } else if turns >= min as usize {
                    let ends =
                        rivals.is_some_and(|it| self.is_at_rival(text, &program.rivals[it], at));
                    self.keep_open(if ends { std::mem::replace(&mut next, exit) } else { exit });
                }
            }
            Operation::Again { counter, min, to } => {
                // A turn that takes nothing could be repeated for ever.
                let turns = self.counters[counter];
                if self.counters[counter + 1] == self.at && turns >= min.max(1) as usize {
                    return Err(Miss::Quiet);
                }
                self.set(counter, turns + 1);
                next = to;
            }
            Operation::End if at < text.end => return Err(Miss::At(at)),
            Operation::End => {}
        }
        self.operation = next;
        Ok(at)
    }

    fn tag(&self, text: &Text<'_>, step: &RecordStep, at: usize) -> Result<usize, Miss> {
        let (tag, offset) = (&step.layout.tag, step.layout.tag_offset);
        if tag.is_empty() {
            return Ok(at);
        }
        let (start, _) = self.advance(text, step, at, offset.unwrap_or(0))?;
        let has_line_break = memchr::memchr2(b'\r', b'\n', &text.bytes[at..start]).is_some();
        match (text.bytes[start..].starts_with(tag.as_bytes()) && !has_line_break, offset) {
            (false, _) => Err(Miss::At(at)),
            (true, None) => Ok(at + tag.len()),
            (true, Some(_))
                if matches!(
                    self.program.operations[self.operation + 1],
                    Operation::Leave { .. }
                ) =>
            {
                Ok(start + tag.len())
            }
            (true, Some(_)) => Ok(at),
        }
    }

    fn is_at_rival(&self, text: &Text<'_>, rivals: &Rivals, at: usize) -> bool {
        let step = &self.program.records[rivals.record];
        let Ok(at) = self.before(text, step, false, at) else { return false };
        rivals.tags.iter().any(|(tag, offset)| {
            let start = self.advance(text, step, at, *offset);
            start.is_ok_and(|it| text.bytes[it.0..].starts_with(tag.as_bytes()))
        })
    }

    fn before(
        &self,
        text: &Text<'_>,
        step: &RecordStep,
        is_repeat: bool,
        mut at: usize,
    ) -> Result<usize, Miss> {
        let RecordStep { layout, counter, .. } = step;
        let delimiter = match layout.order {
            Order::Postfix => "",
            _ if is_repeat && !layout.repeater.is_empty() => &layout.repeater,
            Order::Infix if self.counters[*counter] == 0 => "",
            _ => &layout.delimiter,
        };
        // Only a line that has no end of its own may end with the file.
        let may_end = text.is_last && !text.bytes[..at].ends_with(b"\n");
        at += length_at(&text.bytes[at..], delimiter, self.program.is_loose, may_end)
            .ok_or(Miss::At(at))?;
        if layout.skips_blank_lines && at < text.end && text.bytes[at] <= b' ' {
            let blank = text.bytes[at..text.end]
                .iter()
                .take_while(|it| self.program.inner_blanks.contains(it))
                .count();
            at +=
                memchr::memrchr2(b'\r', b'\n', &text.bytes[at..at + blank]).map_or(0, |it| it + 1);
            text.expect_beyond(at + blank)?;
        }
        Ok(at)
    }

    /// In a postfix record, the first counter is one more than the offset of its latest part.
    fn after(&self, text: &Text<'_>, step: &RecordStep, at: usize) -> Result<usize, Miss> {
        let may_end = text.is_last && self.counters[step.counter] <= self.at;
        let lengths = step
            .layout
            .delimiters()
            .filter_map(|it| length_at(&text.bytes[at..], it, self.program.is_loose, may_end));
        Ok(at + lengths.max().ok_or(Miss::At(at))?)
    }

    /// The offset `width` positions on, or the text's end; and whether they were all there.
    #[inline]
    fn advance(
        &self,
        text: &Text<'_>,
        record: &RecordStep,
        at: usize,
        width: u32,
    ) -> Result<(usize, bool), Miss> {
        let (mut end, mut left) = (at, width as usize);
        let charset = record.layout.counts_bytes.then_some(self.program.charset);
        if text.bytes.get(at..at + left).is_some_and(<[u8]>::is_ascii)
            && charset.is_none_or(|it| it.width(' ') == 1)
        {
            (end, left) = (at + left, 0);
        }
        while left > 0
            && let Some(character) = text.text[end..].chars().next()
        {
            left = left
                .checked_sub(charset.map_or(1, |it| it.width(character)))
                .ok_or(Miss::At(end))?;
            end += character.len_utf8();
        }
        text.expect_beyond(end).map(|()| (end, left == 0))
    }

    fn positional(
        &self,
        text: &Text<'_>,
        step: &FieldStep,
        width: u32,
        at: usize,
    ) -> Result<(usize, usize), Miss> {
        let record = &self.program.records[step.record];
        let (start, _) = self.advance(text, record, at, step.layout.offset)?;
        let (end, is_whole) = self.advance(text, record, start, width)?;
        let is_cut = |it: &usize| {
            step.ends.may_start(text.bytes[*it])
                && step.ends.start(&text.bytes[*it..], text.is_last)
        };
        let Some(cut) = (at..end).find(is_cut).or((!is_whole).then_some(text.end.max(at))) else {
            return Ok((start, end));
        };
        // A number that has lost its last digits would read as another.
        let is_number = matches!(step.layout.conversion, Some(Conversion::Number { .. }));
        match step.layout.may_be_short
            && (cut <= start || !(is_number && step.layout.is_right_justified))
        {
            true => Ok((start.min(cut), cut)),
            false => Err(Miss::At(cut)),
        }
    }

    /// Returns where the field ends.
    #[inline]
    fn delimited(&self, text: &Text<'_>, step: &FieldStep, mut at: usize) -> Result<usize, Miss> {
        let escape = self.program.records[step.record].layout.escape;
        if let Some(wrap) = step.layout.wrap {
            let rest = &text.text[at..];
            let inside = rest.trim_start_matches(|it| {
                step.layout.is_right_justified && Some(it) == step.layout.pad
            });
            if let Some(inside) = inside.strip_prefix(wrap) {
                return wrapped(text, step, (wrap, escape), text.bytes.len() - inside.len());
            }
        }
        let escape_start = escape.map(|it| it.encode_utf8(&mut [0; 4]).as_bytes()[0]);
        while at < text.end {
            let byte = text.bytes[at];
            if step.ends.may_start(byte) && step.ends.start(&text.bytes[at..], text.is_last) {
                break;
            } else if Some(byte) == escape_start
                && let Some(rest) = escape.and_then(|it| text.text[at..].strip_prefix(it))
            {
                let escaped = if rest.starts_with("\r\n") { 2 } else { rest.ceil_char_boundary(1) };
                at = text.bytes.len() - rest.len() + escaped;
            } else {
                at += 1;
            }
        }
        text.expect_beyond(at).map(|()| at)
    }
}

/// Returns where a field ends, whose opening wrap character ends at `inside`.
fn wrapped(
    text: &Text<'_>,
    step: &FieldStep,
    (wrap, escape): (char, Option<char>),
    inside: usize,
) -> Result<usize, Miss> {
    let mut characters = text.text[inside..].char_indices().peekable();
    while let Some((offset, character)) = characters.next() {
        if character == wrap && characters.next_if(|it| it.1 == wrap).is_none() {
            let rest = text.text[inside + offset + wrap.len_utf8()..]
                .trim_start_matches(|it| Some(it) == step.layout.pad);
            let end = text.bytes.len() - rest.len();
            text.expect_beyond(end)?;
            return if text.is_at(end, &step.ends) { Ok(end) } else { Err(Miss::At(inside)) };
        } else if character != wrap && Some(character) == escape {
            characters.next();
        }
    }
    text.expect_beyond(text.end).and(Err(Miss::At(inside)))
}
