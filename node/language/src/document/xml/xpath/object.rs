//! XPath's four types, and its numbers as text.

use std::borrow::Cow;

use super::point::Point;

/// A binary number holds no more of a decimal's digits, so any after these are noise.
const SIGNIFICANT_DIGITS: usize = 15;

#[derive(Clone)]
pub(super) enum Object<'a> {
    /// In document order, and each once.
    Nodes(Vec<Point<'a>>),
    Bool(bool),
    Number(f64),
    Text(Cow<'a, str>),
}

impl Object<'_> {
    pub(super) fn to_bool(&self) -> bool {
        match self {
            Self::Nodes(points) => !points.is_empty(),
            Self::Bool(bool) => *bool,
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::Text(text) => !text.is_empty(),
        }
    }
}

/// An exponent is read too, as libxml2 does.
pub(super) fn parse_number(text: &str) -> f64 {
    let text = text.trim_ascii();
    let digits = text.strip_prefix('-').unwrap_or(text);
    let is_number = digits.starts_with(|first: char| first.is_ascii_digit() || first == '.');
    text.parse().ok().filter(|_| is_number).unwrap_or(f64::NAN)
}

pub(super) fn format_number(number: f64) -> String {
    match number {
        0.0 => "0".into(),
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if number.is_nan() || number.fract() == 0.0 => number.to_string(),
        _ => parse_number(&format!("{number:.*e}", SIGNIFICANT_DIGITS - 1)).to_string(),
    }
}
