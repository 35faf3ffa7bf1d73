//! `Parse`, `ToString` and `Math.Round` for numbers.

use super::digits::Digits;
use super::picture;

/// What .NET prints of a `double`.
const DOUBLE_DIGITS: usize = 15;

/// The precision in a format such as `F2` has at most two digits.
const PRECISION_DIGITS_MAX: usize = 2;

/// What a type's `Parse` takes besides white space, a sign and digits.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Integer,
    /// Thousands, a fraction, and a sign at the end.
    Decimal,
    /// Thousands, a fraction and an exponent.
    Double,
}

/// The number that `text` spells, as JSON would write it.
pub(crate) fn parse(text: &str, style: Style) -> Option<String> {
    let text = text.trim_matches(|it| matches!(it, '\t'..='\r' | ' '));
    let (sign, text) = match (text.strip_prefix(['+', '-']), text.strip_suffix(['+', '-'])) {
        (Some(rest), _) => (&text[..1], rest),
        (None, Some(rest)) if style == Style::Decimal => (&text[rest.len()..], rest.trim_end()),
        _ => ("", text),
    };
    let (text, exponent) = match text.split_once(['e', 'E']) {
        Some((text, exponent)) if style == Style::Double => {
            (text, format!("e{}", exponent.parse::<i32>().ok()?))
        }
        _ => (text, String::new()),
    };
    let (whole, fraction) = match style {
        Style::Integer => (text.to_owned(), ""),
        _ if text.starts_with(',') => return None,
        _ => {
            let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
            (whole.replace(',', ""), fraction)
        }
    };
    let digits = format!("{whole}{fraction}");
    (!digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit())).then(|| {
        let whole = Some(whole.trim_start_matches('0')).filter(|it| !it.is_empty()).unwrap_or("0");
        let point = if fraction.is_empty() { "" } else { "." };
        format!("{}{whole}{point}{fraction}{exponent}", sign.trim_start_matches('+'))
    })
}

pub(crate) fn parse_double(text: &str) -> Option<f64> {
    parse(text, Style::Double)?.parse().ok().filter(|it: &f64| it.is_finite())
}

/// `Math.Round(number, places)`: a half goes to the even digit.
pub(crate) fn round_double(number: f64, places: i32) -> Option<f64> {
    let scale = (0..=DOUBLE_DIGITS as i32).contains(&places).then(|| 10_f64.powi(places))?;
    Some(if number.abs() < 1e16 { (number * scale).round_ties_even() / scale } else { number })
}

/// `ToString(format)` of a finite `double`.
pub(crate) fn format_double(number: f64, format: &str) -> Result<String, String> {
    let with = |count: usize| Digits::of(&format!("{number:.*e}", count - 1));
    let shown = with(DOUBLE_DIGITS);
    match format {
        "R" | "r" if shown.general(DOUBLE_DIGITS, 'E').parse() != Ok(number) => {
            Ok(with(17).general(17, 'E'))
        }
        "G17" => Ok(with(17).general(17, 'E')),
        "" | "G" | "R" | "r" => Ok(shown.general(DOUBLE_DIGITS, 'E')),
        _ => shown.format(format),
    }
}

/// `ToString(format)` of a `decimal` or a whole number, which is given as JSON would write it.
pub(crate) fn format_exact(number: &str, format: &str) -> Result<String, String> {
    let digits = Digits::of(number);
    match format {
        "" | "G" | "g" if digits.is_zero() => Ok(number.trim_start_matches('-').into()),
        "" | "G" | "g" => Ok(number.into()),
        _ => digits.format(format),
    }
}

/// The standard formats, such as `N2`.
impl Digits {
    fn sign(&self) -> &'static str {
        if self.is_negative { "-" } else { "" }
    }

    /// Without a sign.
    fn fixed(&self, places: usize, is_grouped: bool) -> String {
        let mut text = String::new();
        let whole = self.whole(1);
        for (index, digit) in whole.char_indices() {
            if is_grouped && index > 0 && (whole.len() - index).is_multiple_of(3) {
                text.push(',');
            }
            text.push(digit);
        }
        if places == 0 { text } else { format!("{text}.{}", self.fraction(places)) }
    }

    fn scientific(&self, places: usize, letter: char, exponent_width: usize) -> String {
        let exponent = if self.is_zero() { 0 } else { self.point - 1 };
        let mantissa = Self { point: 1, ..self.clone() }.fixed(places, false);
        format!("{}{mantissa}{letter}{exponent:+0width$}", self.sign(), width = exponent_width + 1)
    }

    fn general(&self, precision: usize, letter: char) -> String {
        let number = self.rounded(precision as i64 - self.point);
        let length = number.digits.len();
        if number.point > precision as i64 || number.point < -3 {
            return number.scientific(length - 1, letter, 2);
        }
        let places = (length as i64 - number.point).max(0) as usize;
        format!("{}{}", number.sign(), number.fixed(places, false))
    }

    fn format(&self, format: &str) -> Result<String, String> {
        let mut characters = format.chars();
        let (letter, precision) = (characters.next().unwrap_or('G'), characters.as_str());
        let is_standard = letter.is_ascii_alphabetic()
            && precision.len() <= PRECISION_DIGITS_MAX
            && precision.bytes().all(|it| it.is_ascii_digit());
        if !is_standard {
            return picture::format(self, format);
        }
        let or = |default: usize| precision.parse().unwrap_or(default);
        let exponent = if letter.is_lowercase() { 'e' } else { 'E' };
        let (rounded, is_whole) =
            (self.rounded(or(2) as i64), self.digits.len() as i64 <= self.point);
        Ok(match letter.to_ascii_uppercase() {
            'D' if is_whole => format!("{}{}", self.sign(), self.whole(or(1).max(1))),
            'X' if is_whole && !self.is_negative && self.point < 20 => {
                let (number, width) = (self.whole(1).parse::<u64>().unwrap_or_default(), or(1));
                let text = format!("{number:0width$X}");
                if letter == 'x' { text.to_lowercase() } else { text }
            }
            'F' => format!("{}{}", rounded.sign(), rounded.fixed(or(2), false)),
            'N' => format!("{}{}", rounded.sign(), rounded.fixed(or(2), true)),
            'C' if rounded.is_negative => format!("(${})", rounded.fixed(or(2), true)),
            'C' => format!("${}", rounded.fixed(or(2), true)),
            'P' => {
                let percent = Self { point: self.point + 2, ..self.clone() }.rounded(or(2) as i64);
                format!("{}{} %", percent.sign(), percent.fixed(or(2), true))
            }
            'E' => self.rounded(or(6) as i64 + 1 - self.point).scientific(or(6), exponent, 3),
            'G' if or(0) > 0 => self.general(or(0), exponent),
            _ => return Err(format!("the format {format} does not fit this number")),
        })
    }
}
