//! Writes one field of a flat file.

use super::conversion::Conversion;
use super::delimiters::length_at;
use super::layout::{Case, Field, Record};
use crate::document::encoding::Charset;
use crate::document::excerpt;

pub(super) struct Surroundings<'a> {
    pub(super) record: &'a Record,
    /// Those that would end the field.
    pub(super) delimiters: &'a [&'a str],
    pub(super) charset: Charset,
    pub(super) line_break: Option<&'a str>,
}

/// In bytes of a `charset`, or with none in characters.
pub(super) fn width_of(text: &str, charset: Option<Charset>) -> usize {
    text.chars().map(|it| charset.map_or(1, |charset| charset.width(it))).sum()
}

/// `value` is absent if the tree has nothing for the field.
pub(super) fn spell(
    field: &Field,
    value: Option<&str>,
    around: &Surroundings<'_>,
) -> Result<String, String> {
    let given = value.unwrap_or_default();
    let mut text = match (&field.conversion, field.case) {
        (Some(_), _) if given.trim().is_empty() => String::new(),
        (Some(conversion), _) => {
            let zeros = field.width.filter(|_| field.pad == Some('0'));
            conversion.write(given.trim(), zeros.unwrap_or(0) as usize)?
        }
        (None, Some(Case::Upper)) => given.to_uppercase(),
        (None, Some(Case::Lower)) => given.to_lowercase(),
        (None, None) => given.into(),
    };
    let is_restricted =
        |it: &char| field.restricted.iter().any(|(from, to)| (from..=to).contains(&it));
    if let Some(character) = text.chars().find(is_restricted) {
        return Err(format!("the schema restricts the character {character:?}"));
    }
    around.charset.check(&text).map_err(|error| error.to_string())?;
    if let Some(line_break) = around.line_break.filter(|_| text.contains('\n')) {
        text = text.replace("\r\n", "\n").replace('\n', line_break);
    }
    // No number is not zero.
    let is_blank_number =
        text.is_empty() && matches!(field.conversion, Some(Conversion::Number { .. }));
    let pad = field.pad.filter(|_| !is_blank_number).unwrap_or(' ');
    let Some(width) = field.width else {
        let text = if value.is_some() { protect(field, &text, around)? } else { text };
        return Ok(padded(
            field,
            (field.min_width as usize).saturating_sub(text.chars().count()),
            pad,
            text,
        ));
    };
    let ends =
        around.delimiters.iter().filter(|it| field.may_be_short || it.contains(['\r', '\n']));
    if let Some(found) =
        text.char_indices().find_map(|(at, _)| delimiter_at(&text[at..], ends.clone(), around))
    {
        return Err(unescapable(given, found));
    }
    let charset = around.record.counts_bytes.then_some(around.charset);
    let (length, unit) =
        (width_of(&text, charset), if charset.is_some() { "bytes" } else { "characters" });
    let room = (width as usize).checked_sub(length);
    let room = room.ok_or_else(|| {
        format!("{:?} takes {length} {unit}, and the field has {width}", excerpt(given))
    })?;
    let of = |character: char| charset.map_or(1, |it| it.width(character));
    Ok(" ".repeat(field.offset as usize / of(' ')) + &padded(field, room / of(pad), pad, text))
}

fn padded(field: &Field, count: usize, pad: char, mut text: String) -> String {
    let padding = String::from_iter(std::iter::repeat_n(pad, count));
    text.insert_str(if field.is_right_justified { 0 } else { text.len() }, &padding);
    text
}

/// The delimiter that `rest` starts with, or that it would make with the one after its field.
fn delimiter_at<'a>(
    rest: &str,
    mut all: impl Iterator<Item = &'a &'a str>,
    around: &Surroundings<'_>,
) -> Option<&'a str> {
    let is_start = |it: &&&str| {
        let is_completed = |end: &str| around.delimiters.iter().any(|next| next.starts_with(end));
        length_at(rest.as_bytes(), it, around.line_break.is_some(), false).is_some()
            || it.strip_prefix(rest).is_some_and(is_completed)
    };
    all.find(is_start).copied()
}

fn unescapable(value: &str, delimiter: &str) -> String {
    let what = if delimiter.contains(['\r', '\n']) {
        "a line break".into()
    } else {
        format!("the delimiter {delimiter:?}")
    };
    format!("{:?} holds {what}, which the field has no way to escape; replace it", excerpt(value))
}

/// Wraps or escapes a delimited field, so that it reads back as it is.
fn protect(field: &Field, text: &str, around: &Surroundings<'_>) -> Result<String, String> {
    let escape = around.record.escape;
    let delimiter = |at: usize| delimiter_at(&text[at..], around.delimiters.iter(), around);
    let needs_wrap = |wrap: &char| {
        text.contains(*wrap) || text.char_indices().any(|(at, _)| delimiter(at).is_some())
    };
    let wrap = field.wrap.filter(|it| !field.wraps_if_needed || needs_wrap(it));
    let mut written = String::from_iter(wrap);
    for (at, character) in text.char_indices() {
        if Some(character) == escape || Some(character) == wrap {
            written.push(escape.unwrap_or(character));
        } else if wrap.is_none()
            && let Some(found) = delimiter(at)
            // One escape covers both halves of a line break.
            && !(character == '\n' && text[..at].ends_with('\r') && escape.is_some())
        {
            written.push(escape.ok_or_else(|| unescapable(text, found))?);
        }
        written.push(character);
    }
    written.extend(wrap);
    Ok(written)
}
