//! Tokens, read one at a time: in a template, what follows the closing `}` is not an expression.

use std::ops::Range;

use super::{SyntaxError, literal};
use crate::Value;

/// Longer symbols come before their prefixes.
const SYMBOLS: [&str; 24] = [
    "==", "!=", "<=", ">=", "&&", "||", "<", ">", "!", "+", "-", "*", "/", "%", "?", ":", ".", ",",
    "(", ")", "[", "]", "{", "}",
];

/// Habits from C#, SQL, XPath and JavaScript, and what to write instead.
const SLIPS: [(&str, &str); 10] = [
    ("===", "compare with `==`"),
    ("!==", "compare with `!=`"),
    ("<>", "compare with `!=`"),
    ("=>", "a macro takes a name and an expression: `lines.map(line, line.Amount)`"),
    ("??", "for a default, write `a.?b.orValue('default')`"),
    ("?.", "for what may be absent, write `a.?b`"),
    (".@", "read an attribute with `['@name']`"),
    ("@", "read an attribute with `['@name']`"),
    ("${", "inside an expression, write a variable's name without `${…}`"),
    ("$", "write a variable's name without `$`"),
];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    /// A field's name in backticks.
    Quoted(&'a str),
    /// Left as text, because a minus sign before it decides whether it fits an int.
    Number(&'a str),
    /// A string or bytes.
    Literal(Value),
    Symbol(&'static str),
    End,
}

/// The first token at or after `position`.
pub(super) fn token(text: &str, position: usize) -> Result<(Token<'_>, Range<usize>), SyntaxError> {
    let mut rest = text[position..].trim_start();
    while let Some(comment) = rest.strip_prefix("//") {
        rest = comment.split_once('\n').map_or("", |(_, next)| next.trim_start());
    }
    let start = text.len() - rest.len();
    let found = |token, length: usize| Ok((token, start..start + length));
    let Some(first) = rest.chars().next() else { return found(Token::End, 0) };

    if let Some((value, end)) = literal::quoted(text, start)? {
        return found(Token::Literal(value), end - start);
    }
    if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
        let length = number_length(rest);
        return found(Token::Number(&rest[..length]), length);
    }
    if first.is_alphabetic() || first == '_' {
        let length = word_length(rest);
        return found(Token::Word(&rest[..length]), length);
    }
    if let Some((name, _)) = rest.strip_prefix('`').and_then(|rest| rest.split_once('`')) {
        return found(Token::Quoted(name), name.len() + 2);
    }
    let unexpected =
        |what: &str| SyntaxError::new(start..start + what.len(), format!("unexpected `{what}`"));
    let is_fraction =
        rest.strip_prefix("?.").is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()));
    if let Some((slip, help)) =
        SLIPS.iter().find(|(slip, _)| rest.starts_with(slip)).filter(|_| !is_fraction)
    {
        return Err(unexpected(slip).help(*help));
    }
    if let Some(symbol) = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
        return found(Token::Symbol(symbol), symbol.len());
    }
    let error = unexpected(&rest[..first.len_utf8()]);
    Err(match first {
        '=' => error.help("compare with `==`; to assign, use a `set` step"),
        '&' => error.help("write `&&` for \"and\", or `+` to join strings"),
        '|' => error.help("write `||` for \"or\""),
        '‘' | '’' | '“' | '”' => error.help("use straight quotes: ' or \""),
        _ => error,
    })
}

fn word_length(text: &str) -> usize {
    text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len())
}

/// Takes in letters too, so that `5m` is one bad number instead of two good tokens.
fn number_length(text: &str) -> usize {
    let digit_follows = |at: usize| text.as_bytes().get(at + 1).is_some_and(u8::is_ascii_digit);
    let mut length = word_length(text);
    if text[length..].starts_with('.') && digit_follows(length) {
        length += 1 + word_length(&text[length + 1..]);
    }
    let is_exponent = text[..length].ends_with(['e', 'E']) && !text[..length].contains(['x', 'X']);
    if is_exponent && text[length..].starts_with(['+', '-']) && digit_follows(length) {
        length += 1 + word_length(&text[length + 1..]);
    }
    length
}
