//! From the text of X12 or EDIFACT to XML.
//!
//! The tree holds the segments of a set. Its envelope is kept in a processing instruction before it,
//! from which it is written again.

use std::sync::Arc;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::builder::{Builder, Out};
use super::guided::Guided;
use super::header::Header;
use super::nesting::{Role, Step};
use super::numbered::Numbered;
use super::problem::{Checked, Problem, Wrong};
use super::scan::{Miss, Scanned};
use super::syntax::{Level, Segment, Separators, is_tag};
use super::{EdiCodec, Options};
use crate::document::translation::XmlText;
use crate::shorten;

pub(super) const INSTRUCTION: &str = "edi-envelope";
/// The root of a document with more than one set.
pub(super) const SETS: &str = "Sets";
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b'?').add(b'<').add(b'>');

pub(super) struct Failure {
    pub(super) offset: usize,
    pub(super) message: String,
    pub(super) problem: Option<Box<Problem>>,
}

pub(super) fn read(
    codec: &EdiCodec,
    text: &str,
    offsets: Option<Vec<usize>>,
) -> Result<Out, Failure> {
    let (options, mut nesting, mut at) = (&*codec.options, codec.nesting(), 0);
    let mut out =
        Out { xml: XmlText::new(text.len()), separators: options.separators, offsets, at };
    let (mut builder, mut header) = (None::<Box<dyn Builder>>, None::<Arc<Header>>);
    let (mut sets, mut position) = (0, 0);
    let failure = |offset, message| Failure { offset, message, problem: None };
    loop {
        let Step { role, segment, flaw } = match nesting.next(text, &mut at, true) {
            Ok(Some(step)) => step,
            Err(Miss::Malformed(offset, why)) => return Err(failure(offset, why)),
            Ok(None) | Err(Miss::Starved) => break,
        };
        out.at = segment.as_ref().map_or(at, |it| it.start);
        if let Some(flaw) = flaw {
            return Err(failure(out.at, flaw.message));
        }
        let Some(segment) = segment else { continue };
        if matches!(role, Role::Header(Level::Set) | Role::Receipt) {
            out.separators = *nesting.separators();
            let first = Segment::parse(&segment.text, &out.separators);
            options.expect(&nesting.header, &first).map_err(|why| failure(out.at, why))?;
            if header.replace(nesting.header.clone()).is_none_or(|it| it != nesting.header) {
                instruction(&nesting.header, &first, options, &mut out.xml.text)
                    .map_err(|why| failure(out.at, why))?;
            }
            builder = Some(match &options.guide {
                Some(guide) => Box::new(Guided::new(guide, options.validates, &mut out)),
                None => Box::new(Numbered::new(options, nesting.header.kind(&first), &mut out)),
            });
            (sets, position) = (sets + 1, 0);
        }
        let Some(open) = &mut builder else { continue };
        position += 1;
        let is_last = matches!(role, Role::Trailer(Level::Set) | Role::Receipt);
        add(&mut **open, &segment, is_last, &mut out)
            .map_err(|problem| locate(problem, &segment, position, text, &out.separators))?;
        builder.take_if(|_| is_last);
    }
    match sets {
        0 => {
            return Err(failure(
                at,
                format!("the document holds no {}", options.standard.noun(Level::Set)),
            ));
        }
        1 => {}
        _ => {
            out.xml.text.insert_str(0, &format!("<{SETS}>"));
            out.xml.close(SETS);
            out.offsets.iter_mut().for_each(|it| it.insert(0, 0));
        }
    }
    Ok(out)
}

#[inline]
fn add(builder: &mut dyn Builder, segment: &Scanned<'_>, is_last: bool, out: &mut Out) -> Checked {
    let tag = segment.tag();
    if !is_tag(tag) {
        let why =
            "expected a tag of two or three capitals and digits; does a value hold a terminator?";
        return Err(Problem::new(Wrong::Unexpected, why.into()));
    }
    builder.segment(tag, segment.text[tag.len()..].strip_prefix(out.separators.element), out)?;
    out.xml.check_size().map_err(|why| Problem::new(Wrong::TooMany, why))?;
    if is_last { builder.finish(out) } else { Ok(()) }
}

fn locate(
    mut problem: Box<Problem>,
    segment: &Scanned<'_>,
    position: usize,
    text: &str,
    separators: &Separators,
) -> Failure {
    let written = &text[segment.start..segment.end];
    let before = separators.split(written, Some(separators.element)).take(problem.element);
    let length: usize = before.map(|it| it.len() + separators.element.len_utf8()).sum();
    let tag = shorten(segment.tag(), 20);
    let place = match (problem.element, problem.component) {
        (0, _) => format!("segment {position} ({tag})"),
        (element, 0) => format!("{tag}{element:02} of segment {position}"),
        (element, component) => format!("{tag}{element:02}_{component} of segment {position}"),
    };
    problem.segment = position;
    if problem.tag.is_empty() {
        problem.tag = segment.tag().chars().filter(char::is_ascii_alphanumeric).take(3).collect();
    }
    let offset = segment.start + if length < written.len() { length } else { 0 };
    Failure { offset, message: format!("in {place}: {}", problem.message), problem: Some(problem) }
}

/// A set with no envelope needs one only to show separators that are not its type's.
fn instruction(
    header: &Header,
    first: &Segment,
    options: &Options,
    xml: &mut String,
) -> Result<(), String> {
    let (header, mut text) = (Header { line_end: "", ..header.clone() }, String::new());
    header.open(Level::Interchange, &mut text)?;
    header.open(Level::Group, &mut text)?;
    if header.interchange.is_none()
        && (header.has_advice || header.separators != options.separators)
    {
        header.write(first, &mut text)?;
    }
    if !text.is_empty() {
        *xml += &format!("<?{INSTRUCTION} {}?>", utf8_percent_encode(&text, ESCAPED));
    }
    Ok(())
}
