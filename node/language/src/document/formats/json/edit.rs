//! Setting one value in JSON text. A new member or item is laid out like the one before it.

use std::ops::Range;

use jiter::{Jiter, JiterError, Peek};

use super::write;
use crate::document::output::Splice;
use crate::document::path::Step;
use crate::document::{EditPath, WriteError};
use crate::{Limits, List, Map, Value};

pub(super) fn edit(
    utf8: &[u8],
    path: &EditPath,
    value: &Value,
    limits: &Limits,
) -> Result<Splice, WriteError> {
    let mut parser = Jiter::new(utf8);
    let mut taken = 0;
    while let Some(step) = path.step(taken) {
        let expected = match step {
            Step::Key(_) => (Peek::Object, "an object"),
            Step::Index(_) => (Peek::Array, "an array"),
        };
        if parser.peek()? == Peek::Null {
            let utf8 = write(&within_parents(path, taken, value)?, limits)?;
            return Ok(Splice { range: skip(&mut parser)?, utf8 });
        } else if parser.peek()? != expected.0 {
            let message = format!("{} is not {}", path.describe(taken), expected.1);
            return Err(WriteError::Document(message));
        }
        taken += 1;
        let Some(end) = enter(&mut parser, step)? else { continue };
        let is_next = !matches!(step, Step::Index(index) if *index != end.count);
        if !is_next {
            return Err(WriteError::Document(format!("there is no {}", path.describe(taken))));
        }
        return end.append(
            utf8,
            step,
            &write(&within_parents(path, taken, value)?, limits)?,
            limits,
        );
    }
    Ok(Splice { range: skip(&mut parser)?, utf8: write(value, limits)? })
}

/// `value` inside new objects and arrays, for the steps of `path` from `first` on.
fn within_parents(path: &EditPath, first: usize, value: &Value) -> Result<Value, WriteError> {
    let steps = path.steps().into_iter().enumerate().skip(first).take(Limits::NESTING_MAX);
    steps.rev().try_fold(value.clone(), |inner, (index, step)| match step {
        Step::Key(key) => Ok(Map::from_iter([(key, inner)]).into()),
        Step::Index(0) => Ok(List::from_iter([inner]).into()),
        Step::Index(_) => {
            Err(WriteError::Document(format!("there is no {}", path.describe(index + 1))))
        }
    })
}

/// Where the value starts that the tokens of a JSON Pointer lead to.
pub(super) fn locate(utf8: &[u8], tokens: &[String]) -> Option<usize> {
    let mut parser = Jiter::new(utf8);
    for token in tokens {
        let step = match parser.peek().ok()? {
            Peek::Array => Step::Index(token.parse().ok()?),
            _ => Step::Key(token.as_str().into()),
        };
        enter(&mut parser, &step).ok()?;
    }
    parser.peek().ok().map(|_| parser.current_index())
}

/// The end of an object or array.
struct End {
    count: usize,
    /// What comes before the last value, from the previous one or the opening bracket.
    lead: Range<usize>,
    /// Just after the last value, or the opening bracket.
    offset: usize,
}

impl End {
    fn append(
        &self,
        utf8: &[u8],
        step: &Step,
        value: &[u8],
        limits: &Limits,
    ) -> Result<Splice, WriteError> {
        let lead = &utf8[self.lead.clone()];
        let lead = lead.trim_ascii_start().strip_prefix(b",").unwrap_or(lead);
        let indent = &lead[..lead.len() - lead.trim_ascii_start().len()];
        let comma: &[u8] = if self.count == 0 { b"" } else { b"," };
        let member = match step {
            Step::Key(key) => {
                let colon = lead.rsplit(|&byte| byte == b'"').next().filter(|_| self.count > 0);
                [&write(&key.clone().into(), limits)?, colon.unwrap_or(b":")].concat()
            }
            Step::Index(_) => Vec::new(),
        };
        let utf8 = [comma, indent, &member, value].concat();
        Ok(Splice { range: self.offset..self.offset, utf8 })
    }
}

/// Moves to the value that `step` names in the next object or array, or else returns its end.
fn enter(parser: &mut Jiter<'_>, step: &Step) -> Result<Option<End>, JiterError> {
    let offset = parser.current_index() + 1;
    let mut end = End { count: 0, lead: offset..offset, offset };
    loop {
        let found = match (step, end.count) {
            (Step::Key(key), 0) => parser.known_object()?.map(|next| next == &**key),
            (Step::Key(key), _) => parser.next_key()?.map(|next| next == &**key),
            (Step::Index(index), 0) => parser.known_array()?.map(|_| *index == 0),
            (Step::Index(index), count) => parser.array_step()?.map(|_| *index == count),
        };
        match found {
            None => return Ok(Some(end)),
            Some(true) => return Ok(None),
            Some(false) => {
                let value = skip(parser)?;
                end =
                    End { count: end.count + 1, lead: end.offset..value.start, offset: value.end };
            }
        }
    }
}

/// Passes the next value and returns where it was. The parser's own skipping gives up at a depth
/// below [`Limits::NESTING_MAX`].
fn skip(parser: &mut Jiter<'_>) -> Result<Range<usize>, JiterError> {
    let first = parser.peek()?;
    let start = parser.current_index();
    match first {
        Peek::Object => {
            let mut more = parser.known_object()?.is_some();
            while more {
                skip(parser)?;
                more = parser.next_key()?.is_some();
            }
        }
        Peek::Array => {
            let mut more = parser.known_array()?.is_some();
            while more {
                skip(parser)?;
                more = parser.array_step()?.is_some();
            }
        }
        _ => parser.known_skip(first)?,
    }
    Ok(start..parser.current_index())
}

impl From<JiterError> for WriteError {
    fn from(error: JiterError) -> Self {
        Self::Document(format!("the body is not valid JSON: {error}"))
    }
}
