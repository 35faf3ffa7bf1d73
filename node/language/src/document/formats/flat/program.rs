//! A layout as a list of operations, which [`Matcher`](super::matcher::Matcher) runs.

use std::cmp::Reverse;

use super::delimiters::Delimiters;
use super::layout::{Content, Field, Layout, Order, Part, Record};
use crate::document::encoding::Charset;
use crate::document::translation::Prefixes;

/// `record` and `field` are indexes of the program's. `counter` is one of the matcher's, and `to`
/// and `exit` are of operations.
#[derive(Clone, Copy)]
pub(super) enum Operation {
    /// Takes the record's tag.
    Enter {
        record: usize,
    },
    Leave {
        record: usize,
    },
    /// Takes what stands before a part, or after it. `part` is where that part's operations start.
    Before {
        record: usize,
        repeats: Option<usize>,
        part: usize,
    },
    After {
        record: usize,
    },
    Field {
        field: usize,
    },
    /// The field is there and empty, though nothing stands for it.
    Empty {
        field: usize,
    },
    /// Takes nothing, and fails unless a delimiter of the record follows.
    Gap {
        record: usize,
    },
    /// Jumps if the record has ended.
    IfEnded {
        record: usize,
        to: usize,
    },
    /// Goes on, and comes back to `to` if that leads nowhere.
    Try {
        to: usize,
    },
    Jump {
        to: usize,
    },
    /// A loop is `Begin`, `Repeat`, its body and `Again`. It has two counters: of its turns, and
    /// where the latest began.
    Begin {
        counter: usize,
    },
    Repeat {
        counter: usize,
        min: u32,
        max: u32,
        exit: usize,
        rivals: Option<usize>,
    },
    Again {
        counter: usize,
        min: u32,
        to: usize,
    },
    End,
}

/// A record or a field, as errors and the XML name it.
pub(super) struct Element {
    pub(super) name: String,
    /// With its prefix. Empty if it has no element.
    pub(super) qualified: String,
    /// That and any declarations.
    pub(super) start: String,
}

pub(super) struct RecordStep {
    pub(super) layout: Record,
    pub(super) element: Element,
    /// Those of the records around it, and those with its own.
    pub(super) outer: Delimiters,
    pub(super) inner: Delimiters,
    /// Two: how many parts it has had, and how many choices were open when it began.
    pub(super) counter: usize,
    /// None of its delimiters is an outer one. So however it is read, it ends at the same place.
    pub(super) is_closed: bool,
}

pub(super) struct FieldStep {
    pub(super) layout: Field,
    pub(super) element: Element,
    pub(super) record: usize,
    /// What ends it.
    pub(super) ends: Delimiters,
}

/// The tags that end a loop in a record, though its next turn might fit the text too.
pub(super) struct Rivals {
    pub(super) record: usize,
    /// Each with its offset.
    pub(super) tags: Vec<(String, u32)>,
}

pub(super) struct Program {
    pub(super) operations: Vec<Operation>,
    pub(super) records: Vec<RecordStep>,
    pub(super) fields: Vec<FieldStep>,
    pub(super) rivals: Vec<Rivals>,
    pub(super) counters: usize,
    /// What a blank line may hold: between records, and at the end of the file.
    pub(super) inner_blanks: Vec<u8>,
    pub(super) last_blanks: Vec<u8>,
    pub(super) is_loose: bool,
    pub(super) charset: Charset,
    prefixes: Prefixes,
}

impl Program {
    pub(super) fn new(layout: &Layout) -> Self {
        let is_delimiter = |byte: &u8| {
            let has_it = |it: &Record| it.delimiters().any(|it| it.as_bytes() == [*byte]);
            layout.root.any(&|it| it.record().is_some_and(has_it))
        };
        let spaces = Vec::from_iter(b" \t".iter().copied().filter(|it| !is_delimiter(it)));
        let has_bare_widths = layout
            .root
            .any(&|it| it.record().is_some_and(|it| it.tag.is_empty() && it.tag_offset.is_some()));
        let mut program = Self {
            rivals: Vec::new(),
            inner_blanks: [&b"\r\n"[..], if has_bare_widths { &[][..] } else { &spaces }].concat(),
            last_blanks: [&b"\r\n\x1A"[..], &spaces].concat(),
            operations: Vec::new(),
            records: Vec::new(),
            fields: Vec::new(),
            counters: 0,
            is_loose: layout.line_break.is_some(),
            charset: Charset::configured(&layout.encoding),
            prefixes: Prefixes::default(),
        };
        program.content(&layout.root, None);
        program.operations.push(Operation::End);
        let declarations = program.prefixes.declarations();
        program.records[0].element.start += &declarations;
        program
    }

    fn next(&self) -> usize {
        self.operations.len()
    }

    /// Adds an operation that leads forward, to where [`Self::land`] is called.
    fn leap(&mut self, operation: Operation) -> usize {
        self.operations.push(operation);
        self.next() - 1
    }

    fn land(&mut self, leap: usize) {
        let here = self.next();
        if let Operation::IfEnded { to, .. }
        | Operation::Try { to }
        | Operation::Jump { to }
        | Operation::Repeat { exit: to, .. } = &mut self.operations[leap]
        {
            *to = here;
        }
    }

    fn counters(&mut self) -> usize {
        self.counters += 2;
        self.counters - 2
    }

    /// If their record `is_rigid`, each field has its place, and a missing one is never made up for
    /// by the next.
    fn parts(&mut self, parts: &[Part], record: usize, is_rigid: bool) {
        // Of several optional fields in a row, it is always the last ones that are missing.
        let mut skips = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            let is_delimited = part.field().is_some_and(|it| it.width.is_none());
            if is_delimited && (part.min, part.max) == (0, 1) && !is_rigid {
                skips.push(self.leap(Operation::Try { to: 0 }));
                self.occurrence(part, record, None, false);
            } else {
                skips.drain(..).for_each(|it| self.land(it));
                self.part(part, &parts[index + 1..], record, is_rigid);
            }
        }
        skips.into_iter().for_each(|it| self.land(it));
    }

    /// All the occurrences of a part, which the `later` ones follow.
    fn part(&mut self, part: &Part, later: &[Part], record: usize, is_rigid: bool) {
        let may_be_short = part.field().is_some_and(|it| it.may_be_short);
        if (part.min, part.max) == (1, 1) {
            let ended = may_be_short.then(|| self.leap(Operation::IfEnded { record, to: 0 }));
            self.occurrence(part, record, None, is_rigid);
            if let Some(ended) = ended {
                let done = self.leap(Operation::Jump { to: 0 });
                self.land(ended);
                self.operations.push(Operation::Empty { field: self.fields.len() - 1 });
                self.land(done);
            }
            return;
        }
        let has_width = part.field().is_some_and(|it| it.width.is_some());
        if (part.min, part.max) == (0, 1) && (is_rigid || has_width) && part.field().is_some() {
            let ended = (may_be_short || !has_width)
                .then(|| self.leap(Operation::IfEnded { record, to: 0 }));
            self.occurrence(part, record, None, is_rigid);
            return ended.into_iter().for_each(|it| self.land(it));
        }
        let (counter, min, max) = (self.counters(), part.min, part.max);
        self.operations.push(Operation::Begin { counter });
        let own = first_tags(part);
        let says_more = |(tag, offset): &(String, u32)| {
            own.is_empty()
                || own.iter().any(|it| it.1 == *offset && it.0 != *tag && tag.starts_with(&it.0))
        };
        let tags = Vec::from_iter(later.iter().flat_map(first_tags).filter(says_more));
        let rivals = (!tags.is_empty()).then_some(self.rivals.len());
        self.rivals.extend(rivals.map(|_| Rivals { record, tags }));
        let head = self.leap(Operation::Repeat { counter, min, max, exit: 0, rivals });
        self.occurrence(part, record, Some(counter), false);
        self.operations.push(Operation::Again { counter, min, to: head });
        self.land(head);
    }

    fn occurrence(&mut self, part: &Part, record: usize, repeats: Option<usize>, is_rigid: bool) {
        match &part.content {
            Content::Sequence(parts) => self.parts(parts, record, false),
            Content::Choice(parts) => {
                let (mut parts, mut done) = (Vec::from_iter(parts), Vec::new());
                // The longest tag says the most.
                parts.sort_by_cached_key(|it| {
                    Reverse(first_tags(it).iter().map(|it| it.0.len()).max())
                });
                for (index, part) in parts.iter().enumerate() {
                    let other =
                        (index + 1 < parts.len()).then(|| self.leap(Operation::Try { to: 0 }));
                    self.part(part, &[], record, false);
                    done.push(self.leap(Operation::Jump { to: 0 }));
                    other.into_iter().for_each(|it| self.land(it));
                }
                done.into_iter().for_each(|it| self.land(it));
            }
            Content::Field(_) | Content::Record(..) => {
                let parent = self.records[record].layout.clone();
                if !parent.delimiter.is_empty()
                    || !parent.repeater.is_empty()
                    || parent.skips_blank_lines
                {
                    self.operations.push(Operation::Before {
                        record,
                        repeats,
                        part: self.next() + 1,
                    });
                }
                let other = (!is_rigid && leaves_gap(part, &parent))
                    .then(|| self.leap(Operation::Try { to: 0 }));
                self.content(part, Some(record));
                if let Some(other) = other {
                    let done = self.leap(Operation::Jump { to: 0 });
                    self.land(other);
                    self.operations.push(Operation::Gap { record });
                    self.land(done);
                }
                if parent.order == Order::Postfix && !parent.delimiter.is_empty() {
                    self.operations.push(Operation::After { record });
                }
            }
        }
    }

    fn content(&mut self, part: &Part, parent: Option<usize>) {
        let qualified = self.prefixes.qualify(&part.namespace, &part.name);
        let around = parent.map(|it| &self.records[it]);
        let name = around
            .filter(|_| part.name.is_empty())
            .map_or(&part.name, |it| &it.element.name)
            .clone();
        let element = Element { name, start: qualified.clone(), qualified };
        let delimiters = |all: &mut dyn Iterator<Item = &str>| Delimiters::new(all, self.is_loose);
        if let Some((layout, around)) = part.field().zip(around) {
            let all = if layout.takes_rest { &around.outer } else { &around.inner };
            let mut ends = all.iter().filter(|it| {
                layout.width.is_none() || layout.may_be_short || it.contains(['\r', '\n'])
            });
            let (ends, record) = (delimiters(&mut ends), parent.unwrap_or_default());
            self.operations.push(Operation::Field { field: self.fields.len() });
            return self.fields.push(FieldStep { layout: layout.clone(), element, record, ends });
        }
        let layout = part.record().cloned().unwrap_or_default();
        let outer = delimiters(&mut around.iter().flat_map(|it| it.inner.iter()));
        let inner = delimiters(&mut outer.iter().chain(layout.delimiters()));
        let shares = |it: &Part| {
            it.record()
                .is_some_and(|it| it.delimiters().any(|own| outer.iter().any(|it| it == own)))
        };
        let is_closed =
            !part.any(&shares) && around.is_some_and(|it| !it.layout.delimiter.is_empty());
        let is_rigid =
            !layout.has_gaps && !shares(part) && part.parts().iter().all(|it| it.field().is_some());
        let (record, counter) = (self.records.len(), self.counters());
        self.records.push(RecordStep { layout, element, outer, inner, counter, is_closed });
        self.operations.push(Operation::Enter { record });
        self.parts(part.parts(), record, is_rigid);
        self.operations.push(Operation::Leave { record });
    }
}

/// The tags that a part may start with, and their offsets.
fn first_tags(part: &Part) -> Vec<(String, u32)> {
    match &part.content {
        Content::Record(record, _) if !record.tag.is_empty() => {
            vec![(record.tag.clone(), record.tag_offset.unwrap_or(0))]
        }
        Content::Choice(parts) => parts.iter().flat_map(first_tags).collect(),
        _ => part.parts().first().map(first_tags).unwrap_or_default(),
    }
}

/// Whether a record that is missing still has its delimiter, as a field does.
pub(super) fn leaves_gap(part: &Part, parent: &Record) -> bool {
    part.min == 0
        && (part.max == 1 || !parent.repeater.is_empty())
        && part.record().is_some_and(|it| it.tag.is_empty())
        && !parent.delimiter.is_empty()
        && !parent.delimiter.contains(['\r', '\n'])
}
