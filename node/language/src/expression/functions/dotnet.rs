//! Conversions and arithmetic with .NET's results.
//!
//! A `double` is held as the decimal that it equals exactly. So `dotnet.double()` of an exact sum,
//! product or quotient of two is what a processor would have computed.

use bigdecimal::BigDecimal;
use jiff::tz::{Offset, TimeZone};

use super::{Call, Function, Outcome, function};
use crate::dotnet::dates::{self, Parsed};
use crate::dotnet::numbers::{self, Style};
use crate::dotnet::recased;
use crate::expression::arithmetic;
use crate::value::{OffsetDateTime, Rounding, shorten};
use crate::{Decimal, EvalError, Value};

/// A .NET `decimal` has up to this many places, and digits that fit into this many bits.
const DECIMAL_PLACES: i64 = 28;
const DECIMAL_BITS: u32 = 96;

pub(super) const FUNCTIONS: &[Function] = &[
    function("dotnet.parse", 2..=3, "dotnet.parse(text, 'Int32')", parse),
    function("dotnet.parses", 2..=3, "dotnet.parses(text, 'Int32')", |call| {
        Ok(read(call)?.is_some().into())
    }),
    function("dotnet.format", 1..=2, "dotnet.format(x, 'N2')", format),
    function("dotnet.formatDouble", 1..=2, "dotnet.formatDouble(x, 'N2')", |call| {
        let (number, format) = (float(call, 0)?, call.optional(1, Call::string)?);
        let text = numbers::format_double(number, &format.unwrap_or_default());
        call.new_string(&text.map_err(EvalError::new)?)
    }),
    function("dotnet.upper", 1..=1, "dotnet.upper(text)", |call| {
        let text = call.string(0)?;
        call.new_string(&recased(&text, char::to_uppercase))
    }),
    function("dotnet.double", 1..=1, "dotnet.double(a * b)", |call| double(float(call, 0)?)),
    function("dotnet.divide", 2..=2, "dotnet.divide(a, b)", divide),
    function("dotnet.round", 1..=2, "dotnet.round(x, places)", |call| {
        let (number, places) = (call.single(0)?.to_decimal()?, call.optional(1, Call::int)?);
        let places = places.unwrap_or(0).min(places_of(&number));
        arithmetic::round(&number, places, Rounding::HalfEven, call.budget).map(Value::Decimal)
    }),
    function("dotnet.roundDouble", 2..=2, "dotnet.roundDouble(x, places)", |call| {
        let rounded = numbers::round_double(float(call, 0)?, call.int(1)?.try_into().unwrap_or(-1));
        double(rounded.ok_or_else(|| EvalError::new("a double is rounded to 0 to 15 places"))?)
    }),
];

fn float(call: &mut Call, index: usize) -> Outcome<f64> {
    let number = call.single(index)?.to_decimal()?.to_f64();
    if number.is_finite() {
        Ok(number)
    } else {
        Err(EvalError::new("it is too large for a double"))
    }
}

fn double(number: f64) -> Outcome {
    let exact = BigDecimal::try_from(number).map_err(|it| EvalError::new(it.to_string()))?;
    exact.to_plain_string().parse().map(Value::Decimal)
}

fn places_of(number: &Decimal) -> i64 {
    number.as_str().split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64)
}

fn fits_decimal(number: &Decimal) -> bool {
    let digits = number.as_str().replace(['-', '.'], "").parse::<u128>();
    digits.is_ok_and(|it| it >> DECIMAL_BITS == 0)
}

/// With as many of its places as a `decimal` can hold.
fn within_decimal(number: &Decimal) -> Option<Decimal> {
    let places = (0..=places_of(number).min(DECIMAL_PLACES)).rev();
    places.filter_map(|it| number.round(it, Rounding::HalfEven).ok()).find(fits_decimal)
}

fn divide(call: &mut Call) -> Outcome {
    let (dividend, divisor) = (call.single(0)?.to_decimal()?, call.single(1)?.to_decimal()?);
    call.budget.spend(dividend.width() + divisor.width())?;
    let quotient = within_decimal(&dividend.divide(&divisor)?);
    quotient.map(Value::Decimal).ok_or_else(|| EvalError::new("it is too large for a decimal"))
}

/// `None` if the text is not of the type, and null for a date that lacks its year.
fn read(call: &mut Call) -> Outcome<Option<Value>> {
    let (text, type_name) = (call.string(0)?, call.string(1)?);
    let whole = |least: i64, most: i64| {
        let number = numbers::parse(&text, Style::Integer)?.parse().ok()?;
        (least..=most).contains(&number).then_some(Value::Int(number))
    };
    Ok(match &*type_name {
        "Byte" => whole(0, u8::MAX.into()),
        "Int16" => whole(i16::MIN.into(), i16::MAX.into()),
        "Int32" => whole(i32::MIN.into(), i32::MAX.into()),
        "Int64" => whole(i64::MIN, i64::MAX),
        "Double" => numbers::parse_double(&text).map(double).transpose()?,
        "Decimal" => {
            let number = numbers::parse(&text, Style::Decimal).and_then(|it| it.parse().ok());
            number.as_ref().and_then(within_decimal).map(Value::Decimal)
        }
        "Boolean" => text.trim().to_ascii_lowercase().parse::<bool>().ok().map(Value::from),
        "DateTime" => match call.optional(2, Call::string)? {
            Some(format) => dates::parse_exact(&text, &format).map_err(EvalError::new)?,
            None => dates::parse(&text),
        }
        .map(|parsed| match parsed {
            Parsed::Whole(local) => Value::Timestamp(OffsetDateTime { local, offset: Offset::UTC }),
            Parsed::Partial => Value::Null,
        }),
        _ => {
            let types = "Byte, Int16, Int32, Int64, Decimal, Double, Boolean or DateTime";
            return Err(EvalError::new(format!("the type must be {types}")));
        }
    })
}

fn parse(call: &mut Call) -> Outcome {
    let flaw = match read(call)? {
        Some(Value::Null) => "has no year".into(),
        Some(value) => return Ok(value),
        None => format!("is not a valid {}", call.string(1)?),
    };
    Err(EvalError::new(format!("{:?} {flaw}", shorten(&call.string(0)?, 60))))
}

fn format(call: &mut Call) -> Outcome {
    let format = call.optional(1, Call::string)?.unwrap_or_default();
    let text = match call.single(0)? {
        Value::Bool(bool) => Ok(if bool { "True" } else { "False" }.into()),
        Value::Duration(span) if format.is_empty() => Ok(dates::format_span(span)),
        Value::Timestamp(time) => dates::format(time.in_zone(&TimeZone::UTC).local, &format),
        other => {
            let number = other.to_decimal()?;
            call.budget.allocate(number.width())?;
            numbers::format_exact(number.as_str(), &format)
        }
    };
    call.new_string(&text.map_err(EvalError::new)?)
}
