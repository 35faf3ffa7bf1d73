//! The values of number, string and bytes literals.

use std::ops::Range;

use super::SyntaxError;
use crate::value::shorten;
use crate::{Value, parse_duration};

/// An int if it is written as one and fits, and otherwise a decimal, as in a JSON document.
pub(super) fn number(
    text: &str,
    negative: bool,
    range: Range<usize>,
) -> Result<Value, SyntaxError> {
    let sign = if negative { "-" } else { "" };
    let digits = text.strip_suffix(['u', 'U']).unwrap_or(text);
    let value = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => i64::from_str_radix(&format!("{sign}{hex}"), 16).ok().map(Value::Int),
        None => {
            let signed = format!("{sign}{digits}");
            signed.parse().ok().map(Value::Int).or_else(|| signed.parse().ok().map(Value::Decimal))
        }
    };
    value.ok_or_else(|| {
        let error = SyntaxError::new(range, format!("`{}` is not a number", shorten(text, 40)));
        match parse_duration(text) {
            Ok(_) => error.help(format!("for a duration, write duration('{text}')")),
            Err(_) => error,
        }
    })
}

/// The string or bytes that start at `start`, if any do, and where they end.
pub(super) fn quoted(text: &str, start: usize) -> Result<Option<(Value, usize)>, SyntaxError> {
    let (mut raw, mut bytes) = (false, false);
    let mut at = start;
    loop {
        match text.as_bytes().get(at) {
            Some(b'r' | b'R') if !raw => raw = true,
            Some(b'b' | b'B') if !bytes => bytes = true,
            _ => break,
        }
        at += 1;
    }
    let quotes = ["'''", "\"\"\"", "'", "\""];
    let Some(quote) = quotes.into_iter().find(|quote| text[at..].starts_with(quote)) else {
        return Ok(None);
    };
    at += quote.len();

    let mut contents = Vec::new();
    while !text[at..].starts_with(quote) {
        let next = text[at..].chars().next();
        let Some(next) = next.filter(|c| quote.len() == 3 || !matches!(c, '\n' | '\r')) else {
            return Err(SyntaxError::new(start..at, "this string is not closed")
                .help(format!("end it with {quote}")));
        };
        let (character, length) =
            if next == '\\' && !raw { escape(text, at)? } else { (next, next.len_utf8()) };
        // In bytes, `\xff` and `\377` are one byte; `\u00ff` is still that character's UTF-8.
        let is_byte = bytes && next == '\\' && !text[at + 1..].starts_with(['u', 'U']);
        match u8::try_from(character) {
            Ok(byte) if is_byte => contents.push(byte),
            _ => contents.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
        at += length;
    }
    let value = match bytes {
        true => Value::Bytes(contents.into()),
        false => String::from_utf8_lossy(&contents).as_ref().into(),
    };
    Ok(Some((value, at + quote.len())))
}

/// The character that the backslash at `at` starts, and the length of its escape.
fn escape(text: &str, at: usize) -> Result<(char, usize), SyntaxError> {
    let code = |digits: Range<usize>, radix| {
        let length = digits.end;
        let digits = text[at..].get(digits).filter(|digits| !digits.starts_with('+'))?;
        Some((char::from_u32(u32::from_str_radix(digits, radix).ok()?)?, length))
    };
    let letter = text[at + 1..].chars().next();
    match letter {
        Some(same @ ('\\' | '\'' | '"' | '`' | '?')) => Some((same, 2)),
        Some('a') => Some(('\x07', 2)),
        Some('b') => Some(('\x08', 2)),
        Some('f') => Some(('\x0c', 2)),
        Some('n') => Some(('\n', 2)),
        Some('r') => Some(('\r', 2)),
        Some('t') => Some(('\t', 2)),
        Some('v') => Some(('\x0b', 2)),
        Some('x' | 'X') => code(2..4, 16),
        Some('u') => code(2..6, 16),
        Some('U') => code(2..10, 16),
        Some('0'..='3') => code(1..4, 8),
        _ => None,
    }
    .ok_or_else(|| {
        let range = at..at + 1 + letter.map_or(0, char::len_utf8);
        SyntaxError::new(range.clone(), format!("`{}` is not a valid escape", &text[range]))
            .help(r"write `\\` for a backslash, or use a raw string such as r'\d+'")
    })
}
