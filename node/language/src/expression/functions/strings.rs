//! Strings. Positions count characters (Unicode code points) from 0.

use std::iter;

use super::{Call, Function, Outcome, count, function};
use crate::expression::compare;
use crate::value::shorten;
use crate::{EvalError, List, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("contains", 2..=2, "text.contains(part)", contains),
    function("startsWith", 2..=2, "text.startsWith(prefix)", |call| {
        Ok(call.string(0)?.starts_with(&*call.string(1)?).into())
    }),
    function("endsWith", 2..=2, "text.endsWith(suffix)", |call| {
        Ok(call.string(0)?.ends_with(&*call.string(1)?).into())
    }),
    function("charAt", 2..=2, "text.charAt(index)", char_at),
    function("indexOf", 2..=3, "text.indexOf(part)", index_of),
    function("lastIndexOf", 2..=3, "text.lastIndexOf(part)", last_index_of),
    function("substring", 2..=3, "text.substring(start, end)", substring),
    function("lowerAscii", 1..=1, "text.lowerAscii()", |it| change(it, str::to_ascii_lowercase)),
    function("upperAscii", 1..=1, "text.upperAscii()", |it| change(it, str::to_ascii_uppercase)),
    function("lower", 1..=1, "text.lower()", |call| change(call, str::to_lowercase)),
    function("upper", 1..=1, "text.upper()", |call| change(call, str::to_uppercase)),
    function("trim", 1..=1, "text.trim()", |call| change(call, |text| text.trim().to_owned())),
    function("quote", 1..=1, "strings.quote(text)", |call| {
        change(call, |text| serde_json::Value::from(text).to_string())
    }),
    function("padLeft", 2..=3, "text.padLeft(width, '0')", |call| pad(call, true)),
    function("padRight", 2..=3, "text.padRight(width, ' ')", |call| pad(call, false)),
    function("replace", 3..=4, "text.replace(old, new)", replace),
    function("split", 2..=3, "text.split(separator)", split),
    function("join", 1..=2, "list.join(separator)", join),
];

fn change(call: &mut Call, change: fn(&str) -> String) -> Outcome {
    let text = call.string(0)?;
    call.new_string(&change(&text))
}

/// Where the character at `index` starts; one past the last character is the end.
fn offset(text: &str, index: i64) -> Outcome<usize> {
    let mut offsets = text.char_indices().map(|(offset, _)| offset).chain([text.len()]);
    usize::try_from(index).ok().and_then(|index| offsets.nth(index)).ok_or_else(|| {
        EvalError::new(format!(
            "index {index} is out of range for {:?}, which has {} characters",
            shorten(text, 60),
            text.chars().count()
        ))
    })
}

fn found_at(text: &str, offset: Option<usize>) -> Value {
    offset.map_or(Value::Int(-1), |offset| count(text[..offset].chars().count()))
}

fn contains(call: &mut Call) -> Outcome {
    Ok(match call.arguments {
        [Value::List(list), item] => compare::position(list.iter(), item, call.budget)?.is_some(),
        _ => call.string(0)?.contains(&*call.string(1)?),
    }
    .into())
}

fn char_at(call: &mut Call) -> Outcome {
    let text = call.string(0)?;
    let start = offset(&text, call.int(1)?)?;
    Ok(text[start..].chars().take(1).collect::<String>().into())
}

fn index_of(call: &mut Call) -> Outcome {
    if let [Value::List(list), item] = call.arguments {
        return Ok(compare::position(list.iter(), item, call.budget)?.map_or(Value::Int(-1), count));
    }
    let (text, part) = (call.string(0)?, call.string(1)?);
    let start = offset(&text, call.optional(2, Call::int)?.unwrap_or(0))?;
    Ok(found_at(&text, text[start..].find(&*part).map(|found| start + found)))
}

fn last_index_of(call: &mut Call) -> Outcome {
    if let [Value::List(list), item] = call.arguments {
        let from_end = compare::position(list.iter().rev(), item, call.budget)?;
        return Ok(from_end.map_or(Value::Int(-1), |from_end| count(list.len() - 1 - from_end)));
    }
    let (text, part) = (call.string(0)?, call.string(1)?);
    let end = match call.optional(2, Call::int)? {
        Some(last_start) => text.floor_char_boundary(offset(&text, last_start)? + part.len()),
        None => text.len(),
    };
    Ok(found_at(&text, text[..end].rfind(&*part)))
}

fn substring(call: &mut Call) -> Outcome {
    let text = call.string(0)?;
    let start = offset(&text, call.int(1)?)?;
    let end = call.optional(2, Call::int)?.map_or(Ok(text.len()), |end| offset(&text, end))?;
    call.new_string(text.get(start..end).ok_or_else(|| {
        EvalError::new("the end is before the start; substring() takes an end index, not a length")
    })?)
}

fn pad(call: &mut Call, left: bool) -> Outcome {
    let (text, width) = (call.string(0)?, call.int(1)?);
    let filler = call.optional(2, Call::string)?.unwrap_or_else(|| " ".into());
    if filler.chars().count() != 1 {
        return Err(Value::from(filler).mismatch("one character"));
    }
    let missing = usize::try_from(width).unwrap_or(0).saturating_sub(text.chars().count());
    call.budget.allocate(missing.saturating_mul(filler.len()).saturating_add(text.len()))?;
    let padding = filler.repeat(missing);
    Ok(if left { [&padding, &*text] } else { [&*text, &padding] }.concat().into())
}

/// An optional last argument; when it is negative there is no limit.
fn limit(call: &mut Call, index: usize) -> Outcome<usize> {
    let limit = call.optional(index, Call::int)?;
    Ok(limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX))
}

fn replace(call: &mut Call) -> Outcome {
    let (text, old, new) = (call.string(0)?, call.string(1)?, call.string(2)?);
    let times = text.matches(&*old).take(limit(call, 3)?).count();
    call.budget.spend(times / 4)?;
    let kept = text.len() - times * old.len();
    call.budget.allocate(times.saturating_mul(new.len()).saturating_add(kept))?;
    Ok(text.replacen(&*old, &new, times).into())
}

fn split(call: &mut Call) -> Outcome {
    let (text, separator, limit) = (call.string(0)?, call.string(1)?, limit(call, 2)?);
    call.budget.allocate(text.len())?;
    // An empty separator also matches before the first character and after the last.
    let (skipped, limit) = match &*separator {
        "" => (1, limit.min(text.chars().count())),
        _ => (0, limit),
    };
    let parts = text.splitn(limit.saturating_add(skipped), &*separator).skip(skipped);
    let parts = parts.map(|part| call.budget.allocate_items(1).map(|()| part.into()));
    let parts = parts.collect::<Outcome<List>>()?;
    call.budget.admit(parts)
}

fn join(call: &mut Call) -> Outcome {
    let list = call.list(0)?;
    let separator = call.optional(1, Call::string)?.unwrap_or_default();
    let mut joined = String::new();
    for (item, separator) in list.iter().zip(iter::once("").chain(iter::repeat(&*separator))) {
        let text = call.budget.text(item)?;
        call.budget.spend(1)?;
        call.budget.allocate(separator.len() + text.len())?;
        joined.extend([separator, &text]);
    }
    Ok(joined.into())
}
