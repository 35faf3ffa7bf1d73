//! The functions whose second argument is a regular expression.

use std::ops::Range;
use std::sync::Arc;

use regex_automata::util::captures::Captures;

use super::{Call, Function, Outcome, function};
use crate::expression::pattern::Pattern;
use crate::expression::tree::Prepared;
use crate::{EvalError, List, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("matches", 2..=2, "text.matches(pattern)", matches),
    function("regex.extract", 2..=2, "regex.extract(text, pattern)", extract),
    function("regex.extractAll", 2..=2, "regex.extractAll(text, pattern)", extract_all),
    function("regex.replace", 3..=3, "regex.replace(text, pattern, replacement)", replace),
];

/// The text and the pattern, with one search paid for.
fn operands(call: &mut Call) -> Outcome<(Arc<str>, Arc<Pattern>)> {
    let text = call.string(0)?;
    let pattern = match call.prepared {
        Some(Prepared::Pattern(pattern)) => pattern.clone(),
        _ => call.string(1).and_then(|source| call.budget.pattern(source))?,
    };
    call.budget.spend(pattern.search_cost(text.len()))?;
    Ok((text, pattern))
}

/// Calls `found` on each match. What a search reads past its match is paid for again.
fn each_match(
    call: &mut Call,
    text: &str,
    pattern: &Pattern,
    mut found: impl FnMut(&mut Call, &Captures, Range<usize>) -> Outcome<()>,
) -> Outcome<()> {
    let (mut reach, mut start) = (pattern.reach(text), 0);
    for captures in pattern.regex.captures_iter(text) {
        let Some(whole) = captures.get_match() else { break };
        let mut read = reach.of_search(start);
        // An empty match right after the last one is skipped, and the search begins again.
        if read < whole.end() {
            read = reach.of_search(start + 1);
        }
        call.budget.spend(pattern.search_cost(read.saturating_sub(whole.end())))?;
        start = whole.end();
        found(call, &captures, whole.range())?;
    }
    Ok(())
}

/// The first group if the pattern has any, and otherwise the whole match.
fn extracted<'t>(text: &'t str, captures: &Captures) -> &'t str {
    captures.get_group(usize::from(captures.group_len() > 1)).map_or("", |span| &text[span])
}

fn matches(call: &mut Call) -> Outcome {
    let (text, pattern) = operands(call)?;
    Ok(pattern.regex.is_match(&*text).into())
}

fn extract(call: &mut Call) -> Outcome {
    let (text, pattern) = operands(call)?;
    match pattern.regex.captures_iter(&*text).next() {
        Some(captures) => call.new_string(extracted(&text, &captures)),
        None => Ok(Value::Null),
    }
}

fn extract_all(call: &mut Call) -> Outcome {
    let (text, pattern) = operands(call)?;
    let mut parts = Vec::new();
    each_match(call, &text, &pattern, |call, captures, _| {
        call.budget.allocate_items(1)?;
        parts.push(call.new_string(extracted(&text, captures))?);
        Ok(())
    })?;
    call.budget.admit(parts.into_iter().collect::<List>())
}

fn replace(call: &mut Call) -> Outcome {
    let (text, pattern) = operands(call)?;
    let replacement = call.string(2)?;
    let (mut result, mut copied) = (String::new(), 0);
    call.budget.allocate(text.len())?;
    each_match(call, &text, &pattern, |call, captures, whole| {
        result.push_str(&text[copied..whole.start]);
        copied = whole.end;
        call.budget.allocate(replacement.len())?;
        let mut rest = &*replacement;
        while let Some((before, after)) = rest.split_once('\\') {
            let piece = match after.bytes().next() {
                Some(b'\\') => "\\",
                Some(digit @ b'0'..=b'9') if usize::from(digit - b'0') < captures.group_len() => {
                    captures.get_group(usize::from(digit - b'0')).map_or("", |span| &text[span])
                }
                _ => {
                    return Err(EvalError::new(
                        r"in a replacement, `\` goes before the number of a group or another `\`",
                    ));
                }
            };
            call.budget.allocate(piece.len())?;
            result.extend([before, piece]);
            rest = &after[1..];
        }
        result.push_str(rest);
        Ok(())
    })?;
    result.push_str(&text[copied..]);
    Ok(result.into())
}
