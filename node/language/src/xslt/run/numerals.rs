//! How `xsl:number` writes its numbers, as in `1.2`, `(c)`, `007` or `XIV`.

use crate::document::xpath::float_text;

/// The zeros of the decimal digits of some scripts.
const ZEROS: [char; 17] = [
    '0', '\u{660}', '\u{6F0}', '\u{966}', '\u{9E6}', '\u{A66}', '\u{AE6}', '\u{B66}', '\u{BE6}',
    '\u{C66}', '\u{CE6}', '\u{D66}', '\u{E50}', '\u{ED0}', '\u{F20}', '\u{1040}', '\u{FF10}',
];
const ROMAN: [(u64, &str); 13] = [
    (1000, "m"),
    (900, "cm"),
    (500, "d"),
    (400, "cd"),
    (100, "c"),
    (90, "xc"),
    (50, "l"),
    (40, "xl"),
    (10, "x"),
    (9, "ix"),
    (5, "v"),
    (4, "iv"),
    (1, "i"),
];
const ROMAN_MAX: f64 = 5000.0;

#[derive(Clone, Copy)]
pub(super) struct Grouping {
    pub(super) separator: char,
    pub(super) size: usize,
}

pub(super) fn format(numbers: &[f64], format: &str, grouping: Option<Grouping>) -> String {
    // Each token with the punctuation before it, and then what follows the last.
    let (mut tokens, mut rest) = (Vec::new(), format);
    while let Some(start) = rest.find(char::is_alphanumeric) {
        let end = rest[start..]
            .find(|it: char| !it.is_alphanumeric())
            .map_or(rest.len(), |it| start + it);
        tokens.push((&rest[..start], &rest[start..end]));
        rest = &rest[end..];
    }
    if tokens.is_empty() {
        tokens.push((std::mem::take(&mut rest), "1"));
    }
    let mut text = String::from(tokens[0].0);
    for (index, number) in numbers.iter().enumerate() {
        let (separator, token) = tokens[index.min(tokens.len() - 1)];
        if index > 0 {
            text.push_str(if tokens.len() == 1 { "." } else { separator });
        }
        text.push_str(&numeral(*number, token, grouping));
    }
    text + rest
}

fn numeral(number: f64, token: &str, grouping: Option<Grouping>) -> String {
    match token {
        _ if !number.is_finite() || number < 0.0 => float_text(number),
        "a" if number >= 1.0 => letters(number as u64),
        "A" if number >= 1.0 => letters(number as u64).to_uppercase(),
        "i" if (1.0..=ROMAN_MAX).contains(&number) => roman(number as u64),
        "I" if (1.0..=ROMAN_MAX).contains(&number) => roman(number as u64).to_uppercase(),
        _ => decimal(number, token, grouping),
    }
}

/// From `a` to `z`, then `aa`.
fn letters(mut number: u64) -> String {
    let mut letters = String::new();
    while number > 0 {
        letters.insert(0, char::from(b'a' + ((number - 1) % 26) as u8));
        number = (number - 1) / 26;
    }
    letters
}

fn roman(mut number: u64) -> String {
    let mut text = String::new();
    for (value, letters) in ROMAN {
        text.push_str(&letters.repeat((number / value) as usize));
        number %= value;
    }
    text
}

/// As wide as the token, and in its digits. A token that is not like `001` is taken for `1`.
fn decimal(number: f64, token: &str, grouping: Option<Grouping>) -> String {
    let is_in =
        |zero: &char| token.chars().all(|it| u32::from(it).wrapping_sub(u32::from(*zero)) < 2);
    let (zero, width) =
        ZEROS.into_iter().find(is_in).map_or(('0', 1), |it| (it, token.chars().count()));
    let digits = float_text(number);
    let digits = "0".repeat(width.saturating_sub(digits.len())) + &digits;
    let mut text = String::new();
    for (index, digit) in digits.bytes().enumerate() {
        let group =
            grouping.filter(|it| index > 0 && (digits.len() - index).is_multiple_of(it.size));
        text.extend(group.map(|it| it.separator));
        text.extend(char::from_u32(u32::from(zero) + u32::from(digit - b'0')));
    }
    text
}
