//! Writes what a receiver tells a sender: X12's 997, 999 and TA1, and EDIFACT's CONTRL.
//!
//! Each is a whole interchange back to the sender, whose numbers and time are yet to be
//! [set](super::envelope::seal).

use std::sync::Arc;

use super::cut::Cut;
use super::header::Header;
use super::nesting::Cause;
use super::problem::{Problem, Wrong};
use super::syntax::{Level, Segment, Standard};

/// In a larger group, only the sets that are rejected are listed. Both standards allow that.
const ACCEPTED_LISTED_MAX: usize = 1_000;
/// The kinds of set that are never acknowledged.
pub const ACKNOWLEDGEMENTS: [&str; 4] = ["997", "999", "TA1", "CONTRL"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// A 999 for HIPAA's versions from 5010 on, and else a 997.
    ByVersion,
    Functional,
    Implementation,
    /// Only a TA1, or a CONTRL that says that the interchange has arrived.
    Receipt,
}

pub(crate) struct Rejection {
    pub(crate) cause: Cause,
    pub(crate) problem: Option<Box<Problem>>,
}

/// What has become of the sets of one interchange.
#[derive(Default)]
pub(crate) struct Report {
    groups: Vec<Group>,
    /// How many sets and groups it lists.
    pub(crate) length: usize,
}

struct Group {
    header: Arc<Header>,
    sets: Vec<(Segment, Option<Rejection>)>,
    received: usize,
    accepted: usize,
    /// What its trailer says of the count, and what is wrong with that trailer.
    declared: Option<String>,
    flaw: Option<Cause>,
}

impl Report {
    pub(crate) fn note_set(&mut self, set: &Cut, rejection: Option<Rejection>) {
        if ACKNOWLEDGEMENTS.contains(&set.header.kind(&set.segment)) {
            return;
        }
        if self.groups.last().is_none_or(|it| !Arc::ptr_eq(&it.header, &set.header)) {
            self.groups.push(Group {
                header: set.header.clone(),
                sets: Vec::new(),
                received: 0,
                accepted: 0,
                declared: None,
                flaw: None,
            });
            self.length += 1;
        }
        let Some(group) = self.groups.last_mut() else { return };
        group.received += 1;
        group.accepted += usize::from(rejection.is_none());
        self.length -= group.sets.len();
        if group.received == ACCEPTED_LISTED_MAX + 1 {
            group.sets.retain(|it| it.1.is_some());
        }
        if rejection.is_some() || group.received <= ACCEPTED_LISTED_MAX {
            group.sets.push((set.segment.clone(), rejection));
        }
        self.length += group.sets.len();
    }

    pub(crate) fn note_group_trailer(&mut self, trailer: &Cut) {
        if let Some(group) =
            self.groups.last_mut().filter(|it| Arc::ptr_eq(&it.header, &trailer.header))
        {
            group.declared = Some(trailer.segment.value(1).into())
                .filter(|it: &String| it.parse::<u32>().is_ok());
            group.flaw = trailer.flaw.as_ref().map(|it| it.0.cause);
        }
    }

    /// For an interchange whose own envelope is sound.
    pub(crate) fn write(&self, header: &Header, style: Style) -> Result<Vec<String>, String> {
        let is_asked = header.interchange.as_ref().is_some_and(|it| it.value(14) == "1");
        match header.standard {
            _ if self.groups.is_empty() || header.interchange.is_none() => Ok(Vec::new()),
            Standard::X12 => {
                let receipt = (is_asked || style == Style::Receipt).then(|| receipt(header, None));
                let groups = self.groups.iter().filter(|_| style != Style::Receipt);
                receipt.into_iter().chain(groups.map(|it| it.functional(style))).collect()
            }
            Standard::Edifact if style == Style::Receipt => {
                control(header, vec![response(header, "8")]).map(|it| vec![it])
            }
            Standard::Edifact => {
                let segments = [response(header, "7")]
                    .into_iter()
                    .chain(self.groups.iter().flat_map(Group::responses));
                control(header, segments.collect()).map(|it| vec![it])
            }
        }
    }
}

/// Rejects a whole interchange.
pub(crate) fn rejection(header: &Header, cause: Cause) -> Result<String, String> {
    match header.standard {
        Standard::X12 => receipt(header, Some(cause)),
        Standard::Edifact => {
            control(header, vec![response(header, "4").with(5, &[syntax_code(cause)])])
        }
    }
}

/// The envelope of an answer.
fn mirrored(header: &Header) -> Header {
    let given = header.interchange.clone().unwrap_or_default();
    let interchange = match header.standard {
        Standard::X12 => {
            let [sender, receiver] = header.parties();
            let repetition = header.separators.repetition.unwrap_or('U').to_string();
            super::envelope::isa(
                [receiver, sender],
                &repetition,
                given.value(12),
                (false, header.is_test()),
                &header.separators,
            )
        }
        Standard::Edifact => {
            let taken = [(1, 1), (2, 3), (3, 2), (11, 11)].into_iter();
            taken
                .fold(Segment::new("UNB", &[]), |it, (to, from)| {
                    it.with(to, given.components(from))
                })
                .with(5, &["1"])
        }
    };
    Header { interchange: Some(interchange), group: None, ..header.clone() }
}

fn interchange(header: &Header, first: Segment, segments: Vec<Segment>) -> Result<String, String> {
    let tags = header.standard.tags(Level::Set);
    let trailer =
        Segment::new(tags.trailer, &[&(segments.len() + 2).to_string(), first.value(tags.control)]);
    let mut text = String::new();
    [first]
        .iter()
        .chain(&segments)
        .chain([&trailer])
        .try_for_each(|it| header.write(it, &mut text))?;
    header.around(&text, 1)
}

fn receipt(header: &Header, flaw: Option<Cause>) -> Result<String, String> {
    let note = match flaw {
        None => "000",
        Some(Cause::ControlNumber) => "001",
        Some(Cause::Count) => "021",
        Some(Cause::NoTrailer) => "023",
        Some(Cause::Duplicate) => "025",
        Some(_) => "024",
    };
    let (given, answer, mut text) =
        (header.interchange.clone().unwrap_or_default(), mirrored(header), String::new());
    let segment = Segment::new(
        "TA1",
        &[
            given.value(13),
            given.value(9),
            given.value(10),
            if flaw.is_some() { "R" } else { "A" },
            note,
        ],
    );
    answer.write(&segment, &mut text)?;
    answer.around(&text, 0)
}

fn control(header: &Header, segments: Vec<Segment>) -> Result<String, String> {
    let identifier = match header.interchange.as_ref().map_or("", |it| it.component(1, 2)) {
        "4" => ["CONTRL", "4", "1", "UN"],
        "1" | "2" => ["CONTRL", "2", "2", "UN"],
        _ => ["CONTRL", "D", "3", "UN"],
    };
    interchange(&mirrored(header), Segment::new("UNH", &["1"]).with(2, &identifier), segments)
}

/// CONTRL's `action` is 4 for rejected, 7 for accepted but for what follows, and 8 for received.
fn response(header: &Header, action: &str) -> Segment {
    let given = header.interchange.clone().unwrap_or_default();
    Segment::new("UCI", &[given.value(5)])
        .with(2, given.components(2))
        .with(3, given.components(3))
        .with(4, &[action])
}

fn syntax_code(cause: Cause) -> &'static str {
    match cause {
        Cause::NoTrailer => "13",
        Cause::Unsupported => "14",
        Cause::Content => "18",
        Cause::Duplicate => "26",
        Cause::ControlNumber => "28",
        Cause::Count => "29",
        Cause::Empty => "32",
        Cause::Misplaced => "33",
    }
}

/// X12's code for it in an element, and EDIFACT's.
fn codes(wrong: Wrong) -> (&'static str, &'static str) {
    match wrong {
        Wrong::Unexpected => ("6", "15"),
        Wrong::Missing => ("1", "13"),
        Wrong::TooMany => ("3", "16"),
        Wrong::TooShort => ("4", "40"),
        Wrong::TooLong => ("5", "39"),
        Wrong::Character => ("6", "37"),
        Wrong::Code => ("7", "12"),
        Wrong::Date => ("8", "12"),
        Wrong::Time => ("9", "12"),
    }
}

/// An element's position, and its component's if it is in one.
fn position(element: usize, problem: &Problem) -> Vec<String> {
    [element, problem.component].into_iter().filter(|it| *it > 0).map(|it| it.to_string()).collect()
}

impl Group {
    /// A 997 or a 999.
    fn functional(&self, style: Style) -> Result<String, String> {
        let given = self.header.group.clone().unwrap_or_default();
        let version = given.value(8);
        let is_999 = style == Style::Implementation
            || (style == Style::ByVersion && version >= "005010" && version.get(6..7) == Some("X"));
        let (kind, own_version, [on_segment, on_element, on_set]) = match is_999 {
            true => ("999", "005010X231A1", ["IK3", "IK4", "IK5"]),
            false => ("997", version.get(..6).unwrap_or(version), ["AK3", "AK4", "AK5"]),
        };
        let if_999 = |text| if is_999 { text } else { "" };
        let mut segments =
            vec![Segment::new("AK1", &[given.value(1), given.value(6), if_999(version)])];
        for (set, rejection) in self.sets.iter().filter(|_| self.flaw.is_none()) {
            segments.push(Segment::new("AK2", &[set.value(1), set.value(2), if_999(set.value(3))]));
            if let Some(problem) = rejection.as_ref().and_then(|it| it.problem.as_ref()) {
                let code = match problem.wrong {
                    _ if problem.element > 0 => "8",
                    Wrong::Missing => "3",
                    _ => "2",
                };
                segments.push(Segment::new(
                    on_segment,
                    &[&problem.tag, &problem.segment.to_string(), "", code],
                ));
                let element = Segment::new(on_element, &["", "", codes(problem.wrong).0])
                    .with(1, &position(problem.element, problem));
                segments.extend((problem.element > 0).then_some(element));
            }
            let verdict = match rejection.as_ref().map(|it| it.cause) {
                None => ["A", ""],
                Some(Cause::Unsupported) => ["R", "1"],
                Some(Cause::NoTrailer) => ["R", "2"],
                Some(Cause::ControlNumber) => ["R", "3"],
                Some(Cause::Count) => ["R", "4"],
                Some(_) => ["R", "5"],
            };
            segments.push(Segment::new(on_set, &verdict));
        }
        let (verdict, accepted, code) = match self.flaw {
            Some(Cause::NoTrailer) => ("R", 0, "3"),
            Some(Cause::ControlNumber) => ("R", 0, "4"),
            Some(_) => ("R", 0, "5"),
            None if self.accepted == self.received => ("A", self.accepted, ""),
            None => (if self.accepted == 0 { "R" } else { "P" }, self.accepted, ""),
        };
        let received = self.received.to_string();
        segments.push(Segment::new(
            "AK9",
            &[
                verdict,
                self.declared.as_ref().unwrap_or(&received),
                &received,
                &accepted.to_string(),
                code,
            ],
        ));
        let group = Segment::new(
            "GS",
            &["FA", given.value(3), given.value(2), "", "", "1", "X", own_version],
        );
        let header = Header { group: Some(group), ..mirrored(&self.header) };
        interchange(&header, Segment::new("ST", &[kind, "0001", if_999(own_version)]), segments)
    }

    /// Its part of a CONTRL.
    fn responses(&self) -> Vec<Segment> {
        let verdict = |cause: Option<Cause>| cause.map_or(["7", ""], |it| ["4", syntax_code(it)]);
        let mut segments = Vec::from_iter(self.header.group.iter().map(|given| {
            let [action, code] = verdict(self.flaw);
            Segment::new("UCF", &[given.value(5), "", "", action, code])
                .with(2, given.components(2))
                .with(3, given.components(3))
        }));
        for (set, rejection) in self.sets.iter().filter(|_| self.flaw.is_none()) {
            let (problem, [action, code]) = (
                rejection.as_ref().and_then(|it| it.problem.as_ref()),
                verdict(rejection.as_ref().map(|it| it.cause)),
            );
            segments.push(
                Segment::new(
                    "UCM",
                    &[set.value(1), "", action, if problem.is_some() { "" } else { code }],
                )
                .with(2, set.components(2)),
            );
            if let Some(problem) = problem {
                let (code, is_in_element) = (codes(problem.wrong).1, problem.element > 0);
                segments.push(Segment::new(
                    "UCS",
                    &[&problem.segment.to_string(), if is_in_element { "" } else { code }],
                ));
                // Here the tag counts as the first element.
                segments.extend(is_in_element.then(|| {
                    Segment::new("UCD", &[code]).with(2, &position(problem.element + 1, problem))
                }));
            }
        }
        segments
    }
}
