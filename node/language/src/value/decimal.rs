//! Exact decimal numbers.
//!
//! A decimal is the text of a JSON number, so one that is only passed on stays as it was written,
//! and comparing two takes no arithmetic, whatever their exponents. Only arithmetic turns it into
//! a big integer, and that refuses more than [`DIGITS_MAX`] digits instead of rounding.

use std::cmp::Ordering;
use std::str::FromStr;
use std::sync::Arc;

pub(crate) use bigdecimal::RoundingMode as Rounding;
use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, Pow, Zero};

use super::shorten;
use crate::EvalError;

/// The digits of an operand or a result, written out without an exponent. Far beyond any amount,
/// yet small enough that one operation takes microseconds.
const DIGITS_MAX: i64 = 1000;

/// A repeating quotient keeps this many significant digits, as IEEE decimal128 does...
const QUOTIENT_DIGITS: i64 = 34;

/// ...but never fewer places than this, so that a huge amount does not lose its cents.
const QUOTIENT_PLACES_MIN: i64 = 18;

/// Leaves room to add a count of digits to an exponent.
const EXPONENT_MAX: u64 = 1 << 62;

/// An exact number that keeps its scale. Equality and order are numeric: 1.0 equals 1.00.
#[derive(Clone, Debug, derive_more::Display)]
pub struct Decimal(Arc<str>);

impl Decimal {
    /// As it was written: always a valid JSON number.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The same text for all equal numbers, and never much longer than its significant digits.
    pub fn normalized(&self) -> String {
        let parts = self.parts();
        let digits: String = parts.significant().map(char::from).collect();
        let digits = digits.trim_end_matches('0');
        if digits.is_empty() {
            return "0".to_owned();
        }
        let sign = if parts.negative { "-" } else { "" };
        let (length, point) = (digits.len() as i64, parts.magnitude());
        let zeros = |count: i64| "0".repeat(count as usize);
        match point {
            _ if point > length + 40 || point < -40 => format!("{sign}{digits}e{}", point - length),
            _ if point >= length => format!("{sign}{digits}{}", zeros(point - length)),
            ..=0 => format!("{sign}0.{}{digits}", zeros(-point)),
            _ => format!("{sign}{}.{}", &digits[..point as usize], &digits[point as usize..]),
        }
    }

    /// The nearest binary float. Not for amounts.
    pub fn to_f64(&self) -> f64 {
        self.0.parse().expect("a JSON number is a float literal")
    }

    /// Whether `text` parses as a decimal.
    pub(crate) fn is_spelt_by(text: &str) -> bool {
        Parts::of(text).is_some()
    }

    /// The int that it equals, if there is one.
    pub(crate) fn to_i64(&self) -> Option<i64> {
        self.normalized().parse().ok()
    }

    /// The size of the integer that arithmetic on it works with.
    pub(crate) fn width(&self) -> usize {
        self.parts().width().min(DIGITS_MAX) as usize
    }

    /// The power of ten of its first significant digit; 0 for zero.
    pub(crate) fn exponent(&self) -> i64 {
        let parts = self.parts();
        if parts.sign().is_eq() { 0 } else { parts.magnitude() - 1 }
    }

    pub(crate) fn is_negative(&self) -> bool {
        self.parts().sign() == Ordering::Less
    }

    pub(crate) fn negated(&self) -> Self {
        match self.0.strip_prefix('-') {
            Some(positive) => Self(positive.into()),
            None if self.parts().sign() == Ordering::Equal => self.clone(),
            None => Self(format!("-{self}").into()),
        }
    }

    pub(crate) fn add(&self, other: &Self) -> Result<Self, EvalError> {
        let (a, b) = (self.big()?, other.big()?);
        let places = places(&a).max(places(&b));
        Self::from_big(&(a + b), places)
    }

    pub(crate) fn multiply(&self, other: &Self) -> Result<Self, EvalError> {
        let (a, b) = (self.big()?, other.big()?);
        let places = places(&a) + places(&b);
        Self::from_big(&(a * b), places)
    }

    pub(crate) fn remainder(&self, other: &Self) -> Result<Self, EvalError> {
        let (a, b) = (self.big()?, other.divisor()?);
        let places = places(&a).max(places(&b));
        Self::from_big(&(a % b), places)
    }

    /// Exact if the quotient has finitely many digits. `BigDecimal`'s own `/` would silently cut it
    /// at 100.
    pub(crate) fn divide(&self, other: &Self) -> Result<Self, EvalError> {
        let (dividend, dividend_scale) = self.big()?.into_bigint_and_scale();
        let (divisor, divisor_scale) = other.divisor()?.into_bigint_and_scale();
        let scale = dividend_scale - divisor_scale;
        // A finite quotient needs at most one more decimal place for each factor 2 or 5 of the
        // divisor.
        let shift = divisor.bits() as i64 + QUOTIENT_DIGITS + QUOTIENT_PLACES_MIN - scale.min(0);
        let dividend = dividend * Pow::pow(BigInt::from(10), shift as u64);
        let quotient = BigDecimal::new(&dividend / &divisor, scale + shift);
        if (dividend % divisor).is_zero() {
            return Self::from_big(&quotient, places(&quotient.normalized()).max(scale));
        }
        let places = (QUOTIENT_DIGITS - 1 - quotient.order_of_magnitude()).max(QUOTIENT_PLACES_MIN);
        Self::from_big(&quotient.with_scale_round(places, Rounding::HalfUp), places)
    }

    /// With exactly `places` digits after the point; negative places round to tens, hundreds...
    pub(crate) fn round(&self, places: i64, rounding: Rounding) -> Result<Self, EvalError> {
        if !(-DIGITS_MAX..=DIGITS_MAX).contains(&places) {
            return Err(overflow("the rounded number"));
        }
        Self::from_big(&self.big()?.with_scale_round(places, rounding), places.max(0))
    }

    fn parts(&self) -> Parts<'_> {
        Parts::of(&self.0).expect("checked when the decimal was made")
    }

    fn big(&self) -> Result<BigDecimal, EvalError> {
        let fits = self.parts().width() <= DIGITS_MAX;
        fits.then(|| self.0.parse().ok()).flatten().ok_or_else(|| overflow(&shorten(&self.0, 40)))
    }

    fn divisor(&self) -> Result<BigDecimal, EvalError> {
        match self.parts().sign() {
            Ordering::Equal => Err(EvalError::new("division by zero")),
            _ => self.big(),
        }
    }

    /// Sets the scale here because `BigDecimal` takes shortcuts around 0 and 1 that change it.
    fn from_big(number: &BigDecimal, places: i64) -> Result<Self, EvalError> {
        let decimal = Self(number.with_scale(places).to_plain_string().into());
        if decimal.parts().width() > DIGITS_MAX { Err(overflow("the result")) } else { Ok(decimal) }
    }
}

fn places(number: &BigDecimal) -> i64 {
    number.fractional_digit_count().max(0)
}

fn overflow(what: &str) -> EvalError {
    EvalError::new(format!(
        "decimal overflow: {what} has more than the {DIGITS_MAX} digits that arithmetic allows"
    ))
}

/// The pieces of a number as JSON or XML Schema writes it.
struct Parts<'a> {
    negative: bool,
    whole: &'a str,
    fraction: &'a str,
    exponent: i64,
}

impl<'a> Parts<'a> {
    fn of(text: &'a str) -> Option<Self> {
        let digits =
            |text: &'a str| text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let (whole, rest) = digits(text.strip_prefix(['-', '+']).unwrap_or(text));
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), digits);
        let exponent: i64 = match rest {
            "" => 0,
            _ => rest.strip_prefix(['e', 'E'])?.parse().ok()?,
        };
        (whole.len() + fraction.len() > 0 && exponent.unsigned_abs() <= EXPONENT_MAX)
            .then_some(Self { negative: text.starts_with('-'), whole, fraction, exponent })
    }

    fn digits(&self) -> impl Iterator<Item = u8> {
        self.whole.bytes().chain(self.fraction.bytes())
    }

    fn significant(&self) -> impl Iterator<Item = u8> {
        self.digits().skip_while(|digit| *digit == b'0')
    }

    /// The number is 0.`significant` times ten to this power.
    fn magnitude(&self) -> i64 {
        let zeros = self.digits().take_while(|digit| *digit == b'0').count();
        self.whole.len() as i64 - zeros as i64 + self.exponent
    }

    /// How many digits it has when written without an exponent.
    fn width(&self) -> i64 {
        (self.whole.len() as i64 + self.exponent).max(1)
            + (self.fraction.len() as i64 - self.exponent).max(0)
    }

    fn sign(&self) -> Ordering {
        match self.significant().next() {
            None => Ordering::Equal,
            Some(_) if self.negative => Ordering::Less,
            Some(_) => Ordering::Greater,
        }
    }

    fn compare_digits(&self, other: &Self) -> Ordering {
        let (mut ours, mut theirs) = (self.significant(), other.significant());
        loop {
            match (ours.next(), theirs.next()) {
                (None, None) => return Ordering::Equal,
                (a, b) if a.unwrap_or(b'0') == b.unwrap_or(b'0') => {}
                (a, b) => return a.cmp(&b),
            }
        }
    }
}

impl FromStr for Decimal {
    type Err = EvalError;

    /// Also reads what XML Schema allows and JSON does not: `+1`, `007`, `.5` and `5.`.
    fn from_str(text: &str) -> Result<Self, EvalError> {
        let Parts { negative, whole, fraction, .. } = Parts::of(text).ok_or_else(|| {
            EvalError::new(format!("{:?} is not a number such as 1234.50", shorten(text, 40)))
        })?;
        let padded = whole.len() > 1 && whole.starts_with('0');
        let bare_point = whole.is_empty() || (fraction.is_empty() && text.contains('.'));
        if !(padded || bare_point || text.starts_with('+')) {
            return Ok(Self(text.into()));
        }
        let sign = if negative { "-" } else { "" };
        let whole = Some(whole.trim_start_matches('0')).filter(|w| !w.is_empty()).unwrap_or("0");
        let point = if fraction.is_empty() { "" } else { "." };
        let exponent = text.find(['e', 'E']).map_or("", |at| &text[at..]);
        Ok(Self(format!("{sign}{whole}{point}{fraction}{exponent}").into()))
    }
}

impl From<i64> for Decimal {
    fn from(int: i64) -> Self {
        Self(int.to_string().into())
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let (a, b) = (self.parts(), other.parts());
        let by_size = || a.magnitude().cmp(&b.magnitude()).then_with(|| a.compare_digits(&b));
        match (a.sign(), b.sign()) {
            (Ordering::Greater, Ordering::Greater) => by_size(),
            (Ordering::Less, Ordering::Less) => by_size().reverse(),
            (a, b) => a.cmp(&b),
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}
