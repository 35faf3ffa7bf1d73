//! How the text of a document spells a number.

use std::borrow::Cow;

use super::shorten;
use crate::{Decimal, EvalError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1234.50`
    Point,
    /// `1234,50` or `1.234,50`
    Comma,
}

impl DecimalMark {
    /// `text` as it would be written with a decimal point, unless it is certainly no number.
    pub(crate) fn with_point(self, text: &str) -> Option<Cow<'_, str>> {
        if self == Self::Point {
            return Some(text.into());
        }
        let (whole, fraction) = text.split_once(',').unwrap_or((text, "0"));
        let is_digits = |it: &str| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit());
        let mut groups = whole.strip_prefix(['+', '-']).unwrap_or(whole).split(SEPARATORS);
        let first = groups.next().filter(|first| is_digits(first) && is_digits(fraction))?;
        let may_group = first.len() <= 3 && !first.starts_with('0');
        let is_number = groups.all(|group| may_group && group.len() == 3 && is_digits(group));
        is_number.then(|| text.replace(SEPARATORS, "").replace(',', ".").into())
    }

    pub(crate) fn parse(self, text: &str) -> Result<Decimal, EvalError> {
        let refuse = |expected: &str| {
            EvalError::new(format!("{:?} is not a number {expected}", shorten(text, 40)))
        };
        let pointed = self.with_point(text);
        let pointed = pointed.ok_or_else(|| refuse("with a decimal comma, such as 1234,50"))?;
        pointed.parse().map_err(|error| match Self::Comma.with_point(text) {
            Some(_) => refuse("such as 1234.50; use replace(',', '.'), or in CSV `decimal: ','`"),
            None => error,
        })
    }
}

/// What stands between thousands where the decimal mark is a comma.
const SEPARATORS: [char; 4] = ['.', ' ', '\u{A0}', '\u{202F}'];
