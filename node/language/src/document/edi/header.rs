//! The envelope that is open at some place of a document.

use super::syntax::{Level, Segment, Separators, Standard};
use crate::{Map, Value};

/// Those that a message has from its envelope.
pub(crate) const PROPERTIES: [&str; 12] = [
    "EdiSender",
    "EdiSenderQualifier",
    "EdiReceiver",
    "EdiReceiverQualifier",
    "EdiControlNumber",
    "EdiGroupSender",
    "EdiGroupReceiver",
    "EdiGroupControlNumber",
    "EdiSet",
    "EdiSetControlNumber",
    "EdiVersion",
    "EdiTest",
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Header {
    pub(crate) standard: Standard,
    pub(super) separators: Separators,
    /// What follows each terminator: a line break, or nothing.
    pub(super) line_end: &'static str,
    /// It starts with UNA.
    pub(super) has_advice: bool,
    pub(crate) interchange: Option<Segment>,
    pub(crate) group: Option<Segment>,
}

/// A sender or a receiver.
#[derive(Clone, Copy, Default)]
pub(crate) struct Party<'a> {
    pub(crate) id: &'a str,
    pub(crate) qualifier: &'a str,
}

impl Header {
    pub(super) fn bare(standard: Standard, separators: Separators) -> Self {
        Self {
            standard,
            separators,
            line_end: "",
            has_advice: false,
            interchange: None,
            group: None,
        }
    }

    /// The sender and the receiver.
    pub(crate) fn parties(&self) -> [Party<'_>; 2] {
        let Some(header) = &self.interchange else { return Default::default() };
        match self.standard {
            Standard::X12 => {
                [6, 8].map(|at| Party { id: header.value(at), qualifier: header.value(at - 1) })
            }
            Standard::Edifact => {
                [2, 3].map(|at| Party { id: header.value(at), qualifier: header.component(at, 2) })
            }
        }
    }

    pub(crate) fn control(&self, level: Level) -> &str {
        let header = if level == Level::Interchange { &self.interchange } else { &self.group };
        header.as_ref().map_or("", |it| it.value(self.standard.tags(level).control))
    }

    /// Such as `810` or `INVOIC`, of the set that starts with this segment.
    pub(crate) fn kind<'s>(&self, set: &'s Segment) -> &'s str {
        match self.standard {
            _ if set.tag == "TA1" => "TA1",
            Standard::X12 => set.value(1),
            Standard::Edifact => set.value(2),
        }
    }

    pub(crate) fn set_control<'s>(&self, set: &'s Segment) -> &'s str {
        if set.tag == "TA1" { "" } else { set.value(self.standard.tags(Level::Set).control) }
    }

    /// Such as `004010` or `D96A`.
    pub(crate) fn version(&self, set: &Segment) -> String {
        match (self.standard, &self.group) {
            (Standard::X12, Some(group)) => group.value(8).into(),
            (Standard::X12, None) if set.tag == "ST" => set.value(3).into(),
            (Standard::X12, None) => String::new(),
            (Standard::Edifact, _) => [set.component(2, 2), set.component(2, 3)].concat(),
        }
    }

    pub(super) fn is_test(&self) -> bool {
        self.interchange.as_ref().is_some_and(|it| match self.standard {
            Standard::X12 => it.value(15) == "T",
            Standard::Edifact => it.value(11) == "1",
        })
    }

    /// Of a set or, with none, of the envelope alone.
    pub(crate) fn properties(&self, set: Option<&Segment>) -> Map {
        let ([sender, receiver], version) =
            (self.parties(), set.map(|it| self.version(it)).unwrap_or_default());
        let of_group = |at| self.group.as_ref().map_or("", |it| it.value(at));
        let texts = [
            sender.id,
            sender.qualifier,
            receiver.id,
            receiver.qualifier,
            self.control(Level::Interchange),
            of_group(2),
            of_group(3),
            self.control(Level::Group),
            set.map_or("", |it| self.kind(it)),
            set.map_or("", |it| self.set_control(it)),
            &version,
        ];
        let values = texts.into_iter().map(|it| (!it.is_empty()).then(|| Value::text(it)));
        let values = values.chain([self.interchange.as_ref().map(|_| Value::Bool(self.is_test()))]);
        PROPERTIES
            .into_iter()
            .zip(values)
            .filter_map(|(name, value)| Some((name.into(), value?)))
            .collect()
    }

    /// Adds a segment, and the line end.
    pub(super) fn write(&self, segment: &Segment, text: &mut String) -> Result<(), String> {
        segment.write(&self.separators, text).map(|()| self.end_line(text))
    }

    /// For a text that ends with a terminator.
    pub(super) fn end_line(&self, text: &mut String) {
        if self.separators.segment == '\n' && !self.line_end.is_empty() {
            text.pop();
        }
        *text += self.line_end;
    }

    /// Adds the header of an interchange or a group, if it has one.
    pub(super) fn open(&self, level: Level, text: &mut String) -> Result<(), String> {
        if level == Level::Interchange && self.has_advice {
            *text += &self.separators.advice();
            self.end_line(text);
        }
        let header = if level == Level::Interchange { &self.interchange } else { &self.group };
        header.iter().try_for_each(|it| self.write(it, text))
    }

    /// Adds its trailer. `count` is of what it holds.
    pub(super) fn close(
        &self,
        level: Level,
        count: usize,
        text: &mut String,
    ) -> Result<(), String> {
        let header = if level == Level::Interchange { &self.interchange } else { &self.group };
        let trailer = || {
            Segment::new(
                self.standard.tags(level).trailer,
                &[&count.to_string(), self.control(level)],
            )
        };
        header.iter().try_for_each(|_| self.write(&trailer(), text))
    }

    /// A whole document, of `count` sets in one group.
    pub(crate) fn around(&self, sets: &str, count: usize) -> Result<String, String> {
        let mut text = String::with_capacity(sets.len() + 256);
        self.open(Level::Interchange, &mut text)?;
        self.open(Level::Group, &mut text)?;
        text += sets;
        self.close(Level::Group, count, &mut text)?;
        let count = match (&self.group, self.standard) {
            (Some(_), _) => 1,
            (None, Standard::X12) => 0,
            (None, Standard::Edifact) => count,
        };
        self.close(Level::Interchange, count, &mut text).map(|()| text)
    }

    /// A whole document, of a group as it is written.
    pub(crate) fn around_group(&self, group: &str) -> Result<String, String> {
        let mut text = String::new();
        self.open(Level::Interchange, &mut text)?;
        text += group;
        self.close(Level::Interchange, 1, &mut text).map(|()| text)
    }
}
