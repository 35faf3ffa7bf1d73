//! The numbers of `xpath()` and `edit`. They are exact decimals, where the specification has binary
//! floats, so that a long id or an amount is never changed. Infinity and NaN are as it says.

use std::cmp::Ordering;

use super::Outcome;
use super::number::{Number, float_text};
use super::tree::{Numeral, Operator};
use crate::Decimal;
use crate::value::Rounding;

/// A float holds every whole number below this.
const WHOLE_MAX: f64 = (1_u64 << 53) as f64;

#[derive(Clone, Debug)]
pub(crate) enum Exact {
    /// Infinity, NaN, or a whole number below [`WHOLE_MAX`], so that counting allocates nothing.
    Float(f64),
    /// Any other.
    Decimal(Decimal),
}

impl Number for Exact {
    fn literal(numeral: &Numeral) -> Self {
        numeral.exact.clone()
    }

    fn count(count: usize) -> Self {
        Self::Float(count as f64)
    }

    fn parse(text: &str) -> Self {
        let text = text.trim_ascii();
        let decimal = text.parse::<Decimal>().ok().filter(|_| !text.starts_with('+'));
        decimal.map_or(Self::Float(f64::NAN), Self::from)
    }

    fn to_f64(&self) -> f64 {
        match self {
            Self::Float(float) => *float,
            Self::Decimal(decimal) => decimal.to_f64(),
        }
    }

    fn to_bool(&self) -> bool {
        !matches!(self, Self::Float(float) if *float == 0.0 || float.is_nan())
    }

    fn cost(&self) -> usize {
        match self {
            Self::Float(_) => 0,
            Self::Decimal(decimal) => 2 + decimal.width() / 2 + decimal.as_str().len() / 16,
        }
    }

    fn negated(&self) -> Self {
        match self {
            Self::Float(float) => Self::Float(-float),
            Self::Decimal(decimal) => Self::Decimal(decimal.negated()),
        }
    }

    fn calculate(&self, operator: Operator, other: &Self) -> Outcome<Self> {
        let (a, b) = (self.float_or_sign(), other.float_or_sign());
        let float = a.calculate(operator, &b)?;
        let is_exact = matches!((self, other), (Self::Float(_), Self::Float(_)))
            && float.abs() < WHOLE_MAX
            && (operator != Operator::Divide || a % b == 0.0);
        if is_exact || !float.is_finite() {
            return Ok(Self::Float(float));
        }
        let (Some(a), Some(b)) = (self.decimal(), other.decimal()) else {
            // Only dividing by infinity gives something finite.
            return Ok(if operator == Operator::Divide {
                Self::Float(float)
            } else {
                self.clone()
            });
        };
        Ok(Self::from(match operator {
            Operator::Add => a.add(&b),
            Operator::Subtract => a.add(&b.negated()),
            Operator::Multiply => a.multiply(&b),
            Operator::Divide => a.divide(&b),
            _ => a.remainder(&b),
        }?))
    }

    fn floor(&self) -> Outcome<Self> {
        self.whole(Rounding::Floor)
    }

    fn ceiling(&self) -> Outcome<Self> {
        self.whole(Rounding::Ceiling)
    }

    fn round(&self) -> Outcome<Self> {
        self.whole(if self.float_or_sign() < 0.0 { Rounding::HalfDown } else { Rounding::HalfUp })
    }

    fn compare(&self, other: &Self) -> Option<Ordering> {
        if let (Self::Float(a), Self::Float(b)) = (self, other) {
            return a.partial_cmp(b);
        }
        match (self.decimal(), other.decimal()) {
            (Some(a), Some(b)) => Some(a.cmp(&b)),
            _ => self.float_or_sign().partial_cmp(&other.float_or_sign()),
        }
    }

    fn to_text(&self) -> String {
        match self {
            Self::Float(float) => float_text(*float),
            Self::Decimal(decimal) => decimal.normalized().to_string(),
        }
    }
}

impl Exact {
    fn whole(&self, rounding: Rounding) -> Outcome<Self> {
        match self {
            Self::Float(_) => Ok(self.clone()),
            Self::Decimal(decimal) => decimal.round(0, rounding).map(Self::from),
        }
    }

    /// Itself, or 1 or -1 for a decimal: only its sign matters beside zero, infinity and NaN.
    fn float_or_sign(&self) -> f64 {
        match self {
            Self::Float(float) => *float,
            Self::Decimal(decimal) if decimal.is_negative() => -1.0,
            Self::Decimal(_) => 1.0,
        }
    }

    fn decimal(&self) -> Option<Decimal> {
        match self {
            Self::Float(float) => float.is_finite().then(|| Decimal::from(*float as i64)),
            Self::Decimal(decimal) => Some(decimal.clone()),
        }
    }
}

impl From<Decimal> for Exact {
    fn from(decimal: Decimal) -> Self {
        let whole = decimal.to_i64().map(|int| int as f64).filter(|it| it.abs() < WHOLE_MAX);
        whole.map_or(Self::Decimal(decimal), Self::Float)
    }
}
