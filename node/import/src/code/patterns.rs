//! .NET's regular expressions, as those of CEL.

use super::{Cel, Type, unsupported};
use crate::gap::Outcome;

/// .NET's classes are of Unicode, where CEL's are of ASCII.
pub(super) const SPACE: &str = r"[\s\x0B\x85\p{Z}]";
const WORD: &str = r"[\p{L}\p{Mn}\p{Nd}\p{Pc}]";

/// Text as the replacement of `regex.replace`.
pub(super) fn literal(text: &Cel) -> Cel {
    match &text.constant {
        Some(text) => Cel::string(&text.replace('\\', r"\\")),
        None => text.method("replace", &[&Cel::string("\\"), &Cel::string(r"\\")], Type::String),
    }
}

pub(super) fn member(
    method: &str,
    text: &Cel,
    pattern: &Cel,
    rest: &[Cel],
) -> Outcome<Option<Cel>> {
    let Some(source) = &pattern.constant else { return unsupported("a pattern that is computed") };
    let (flags, rest) = match rest.split_last() {
        Some((last, rest)) if last.kind == Type::Option && last.text == "ignorecase" => {
            ("(?i)", rest)
        }
        _ => ("", rest),
    };
    let pattern = |end| match translated(source, end) {
        Some(pattern) => Ok(Cel::string(&format!("{flags}{pattern}"))),
        None => unsupported(format!("the pattern {source}")),
    };
    Ok(Some(match (method, rest) {
        // .NET's `$` also matches before a last line break.
        ("ismatch", []) => text.method("matches", &[&pattern(r"\n?$")?], Type::Bool),
        ("replace", [Cel { constant: Some(new), .. }]) if let Some(new) = replacement(new) => {
            Cel::call("regex.replace", &[text, &pattern("$")?, &Cel::string(&new)], Type::String)
        }
        _ => return Ok(None),
    }))
}

/// `None` for what has another meaning here, or none.
fn translated(pattern: &str, end: &str) -> Option<String> {
    let (mut result, mut rest, mut is_in_class) = (String::new(), pattern.chars(), false);
    while let Some(character) = rest.next() {
        match character {
            '\\' => match rest.next()? {
                'd' => result += r"\p{Nd}",
                'D' => result += r"\P{Nd}",
                's' => result += SPACE,
                'w' => result += WORD,
                'S' => result += &format!("[^{}", &SPACE[1..]),
                'W' => result += &format!("[^{}", &WORD[1..]),
                'b' | 'B' | 'Z' | 'G' | 'k' | '0'..='9' => return None,
                letter if letter.is_ascii_alphabetic() => result.extend(['\\', letter]),
                mark => result += &regex::escape(&mark.to_string()),
            },
            '[' if is_in_class && result.ends_with('-') => return None,
            '[' | '&' | '~' if is_in_class => result.extend(['\\', character]),
            '$' if !is_in_class => result += end,
            '(' if rest.as_str().starts_with('?') && !rest.as_str().starts_with("?:") => {
                return None;
            }
            other => {
                is_in_class = other == '[' || is_in_class && other != ']';
                result.push(other);
            }
        }
    }
    regex::Regex::new(&result).is_ok().then_some(result)
}

fn replacement(text: &str) -> Option<String> {
    let (mut result, mut rest) = (String::new(), text.chars().peekable());
    while let Some(character) = rest.next() {
        match (character, rest.next_if(|it| character == '$' && "0123456789$&`'+_{".contains(*it)))
        {
            ('\\', _) => result += r"\\",
            (_, None | Some('$')) => result.push(character),
            (_, Some(group @ '0'..='9')) if !rest.peek().is_some_and(char::is_ascii_digit) => {
                result.extend(['\\', group])
            }
            _ => return None,
        }
    }
    Some(result)
}
