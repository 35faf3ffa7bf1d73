//! Decimal marks and thousands separators in a document's text.
//!
//! Invariant: text that could be read as two different numbers is never converted to either.

use std::borrow::Cow;

use super::shorten;
use crate::{Decimal, EvalError};

/// All but `Point` also take thousands separators, and a sign as banks write it: `5-` or `(5)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DecimalMark {
    /// `-1234.50`, as XML Schema has it
    Point,
    /// `1234.50` or `1,234.50`
    GroupedPoint,
    /// `1234,50` or `1.234,50`
    Comma,
    /// `GroupedPoint` or `Comma`, so `1.234` and `1,234` are ambiguous.
    Unstated,
}

/// What may stand between thousands, besides the mark that is not the decimal one.
const SEPARATORS: [char; 6] = [' ', '\u{A0}', '\u{202F}', '\u{2009}', '\'', '’'];
/// The hyphen, the minus sign and the en dash.
const MINUS_SIGNS: [char; 3] = ['-', '\u{2212}', '\u{2013}'];

impl DecimalMark {
    /// `text` as it would be written with a decimal point, unless it is ambiguous or certainly no
    /// number.
    pub(crate) fn with_point(self, text: &str) -> Option<Cow<'_, str>> {
        match self {
            Self::Point => Some(text.into()),
            Self::GroupedPoint if Decimal::is_spelt_by(text) => Some(text.into()),
            Self::GroupedPoint => amount(text, '.', ',').map(Cow::Owned),
            Self::Comma => amount(text, ',', '.').map(Cow::Owned),
            Self::Unstated if Self::is_ambiguous(text) => None,
            Self::Unstated => {
                Self::GroupedPoint.with_point(text).or_else(|| Self::Comma.with_point(text))
            }
        }
    }

    /// Whether it is one number with a decimal point, and another with a decimal comma.
    pub(crate) fn is_ambiguous(text: &str) -> bool {
        text.contains(['.', ','])
            && amount(text, ',', '.').is_some()
            && amount(text, '.', ',').is_some()
    }

    pub(crate) fn parse(self, text: &str) -> Result<Decimal, EvalError> {
        let number = self.with_point(text).and_then(|pointed| pointed.parse().ok());
        number.ok_or_else(|| EvalError::new(self.refusal(text)))
    }

    /// Why `text` is no number, and what to do about it.
    pub(crate) fn refusal(self, text: &str) -> String {
        let why = match (self, amount(text, '.', ','), amount(text, ',', '.')) {
            (Self::Unstated, Some(point), Some(comma)) => format!(
                "is ambiguous: give its CSV type `decimal: '.'` if it is {point}, or `decimal: \
                 ','` if it is {comma}"
            ),
            (Self::Comma, ..) => "is not a number with a decimal comma, such as 1234,50".into(),
            (_, Some(_), Some(_)) if text.contains(',') => {
                "is not a number such as 1234.50, and its comma is ambiguous; change that with \
                 replace(), or give a CSV type its `decimal`"
                    .into()
            }
            (_, Some(_), _) => "is not a number such as 1234.50; convert it with decimal()".into(),
            (_, _, Some(_)) => {
                "is not a number such as 1234.50; use replace(',', '.'), or in CSV `decimal: ','`"
                    .into()
            }
            _ => "is not a number such as 1234.50".into(),
        };
        format!("{:?} {why}", shorten(text, 40))
    }
}

/// An amount with that decimal `mark`, without separators and with a point and a leading sign.
fn amount(text: &str, mark: char, other_mark: char) -> Option<String> {
    let (sign, number) = split_sign(text.trim());
    let is_digits = |it: &str| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit());
    if !number.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let (whole, point, fraction) = match number.split_once(mark) {
        Some((whole, fraction)) => (whole, ".", is_digits(fraction).then_some(fraction)?),
        None => (number, "", ""),
    };
    let Some(separator) = whole.chars().find(|c| !c.is_ascii_digit()) else {
        return Some([sign, whole, point, fraction].concat());
    };
    let mut groups = whole.split(separator);
    let is_grouped = (separator == other_mark || SEPARATORS.contains(&separator))
        && groups.next().is_some_and(|first| first.len() <= 3 && !first.starts_with('0'))
        && groups.all(|group| group.len() == 3 && is_digits(group));
    is_grouped.then(|| [sign, &whole.replace(separator, ""), point, fraction].concat())
}

/// A sign may stand before or after the number, and brackets around it mean minus.
fn split_sign(text: &str) -> (&'static str, &str) {
    let negative = (text.strip_prefix(MINUS_SIGNS))
        .or_else(|| text.strip_suffix(MINUS_SIGNS))
        .or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
    let positive = text.strip_prefix('+').or_else(|| text.strip_suffix('+'));
    match (negative, positive) {
        (Some(number), _) => ("-", number.trim()),
        (None, Some(number)) => ("+", number.trim()),
        (None, None) => ("", text),
    }
}
