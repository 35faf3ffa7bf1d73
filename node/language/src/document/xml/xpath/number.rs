//! What XPath needs of a number, and the binary floats that its specification has.

use std::cmp::Ordering;

use super::Outcome;
use super::tree::{Numeral, Operator};

pub(crate) trait Number: Clone {
    fn literal(numeral: &Numeral) -> Self;

    fn count(count: usize) -> Self;

    /// NaN unless `text` is a number. An exponent is read too, as libxml2 does.
    fn parse(text: &str) -> Self;

    /// The nearest float, for a position or a length.
    fn to_f64(&self) -> f64;

    fn to_bool(&self) -> bool;

    /// Never with an exponent.
    fn to_text(&self) -> String;

    /// The units of cost that arithmetic on it takes.
    fn cost(&self) -> usize;

    fn negated(&self) -> Self;

    fn calculate(&self, operator: Operator, other: &Self) -> Outcome<Self>;

    fn floor(&self) -> Outcome<Self>;

    fn ceiling(&self) -> Outcome<Self>;

    /// A half goes toward positive infinity.
    fn round(&self) -> Outcome<Self>;

    /// `None` if either is NaN.
    fn compare(&self, other: &Self) -> Option<Ordering>;
}

impl Number for f64 {
    fn literal(numeral: &Numeral) -> Self {
        numeral.float
    }

    fn count(count: usize) -> Self {
        count as f64
    }

    fn parse(text: &str) -> Self {
        // Rust also reads `+1`, `inf` and `NaN`.
        let text = text.trim_ascii();
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let is_numeral = unsigned.starts_with(|it: char| it.is_ascii_digit() || it == '.');
        text.parse().ok().filter(|_| is_numeral).unwrap_or(f64::NAN)
    }

    fn to_f64(&self) -> f64 {
        *self
    }

    fn to_bool(&self) -> bool {
        *self != 0.0 && !self.is_nan()
    }

    fn to_text(&self) -> String {
        float_text(*self)
    }

    fn cost(&self) -> usize {
        0
    }

    fn negated(&self) -> Self {
        -self
    }

    fn calculate(&self, operator: Operator, other: &Self) -> Outcome<Self> {
        Ok(match operator {
            Operator::Add => self + other,
            Operator::Subtract => self - other,
            Operator::Multiply => self * other,
            Operator::Divide => self / other,
            _ => self % other,
        })
    }

    fn floor(&self) -> Outcome<Self> {
        Ok(f64::floor(*self))
    }

    fn ceiling(&self) -> Outcome<Self> {
        Ok(self.ceil())
    }

    fn round(&self) -> Outcome<Self> {
        let below = f64::floor(*self);
        Ok(if self - below >= 0.5 { below + 1.0 } else { below }.copysign(*self))
    }

    fn compare(&self, other: &Self) -> Option<Ordering> {
        self.partial_cmp(other)
    }
}

/// With as few digits as tell it from every other float, and no exponent.
pub(crate) fn float_text(float: f64) -> String {
    match float {
        0.0 => "0".into(),
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ => float.to_string(),
    }
}
