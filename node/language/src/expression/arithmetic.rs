//! `+ - * / %` on numbers, times, text and collections. Overflow is an error, never a wrap.

use jiff::SignedDuration;

use super::budget::Budget;
use super::tree::Arithmetic::{self, Add, Divide, Multiply, Remainder, Subtract};
use super::tree::Operator;
use super::{EvalError, Outcome};
use crate::value::{OffsetDateTime, Rounding, duration_from_nanoseconds};
use crate::{Decimal, Map, Value};

pub(super) fn apply(
    operator: Arithmetic,
    left: &Value,
    right: &Value,
    budget: &mut Budget,
) -> Outcome {
    match (operator, left, right) {
        (_, Value::Int(a), Value::Int(b)) => ints(operator, *a, *b),
        (Add, Value::List(_), Value::List(_) | Value::Nodes(_))
        | (Add, Value::Nodes(_), Value::List(_)) => {
            let (left, right) = (budget.items(left)?, budget.items(right)?);
            // The new list shares all but its last chunk with the longer one.
            let (shorter, longer) = (left.len().min(right.len()), left.len().max(right.len()));
            budget.allocate_items(shorter + longer.min(64))?;
            budget.admit(left.concat(&right))
        }
        (Add, Value::Map(left), Value::Map(right)) => merge(left, right, budget),
        (Add, Value::String(long), _) | (Add, _, Value::String(long)) if long.is_long() => {
            let (left, right) = (budget.single(left)?, budget.single(right)?);
            match (&*left, &*right) {
                (Value::String(a) | Value::Text(a, _), Value::String(b) | Value::Text(b, _)) => {
                    budget.concat(a, b).map(Value::String)
                }
                (left, right) => scalars(operator, left, right, budget),
            }
        }
        _ => {
            let (left, right) = (budget.read(left)?, budget.read(right)?);
            scalars(operator, &left, &right, budget)
        }
    }
}

pub(super) fn negate(value: &Value, budget: &mut Budget) -> Outcome {
    match &*budget.read(value)? {
        Value::Duration(duration) => nanoseconds(-duration.as_nanos()),
        other => match other.to_number()? {
            Value::Int(int) => ints(Subtract, 0, int),
            int @ Value::DocumentInt(_) => numbers(Subtract, &Value::Int(0), &int, budget),
            number => {
                budget.allocate(number.weight())?;
                Ok(number.to_decimal()?.negated().into())
            }
        },
    }
}

/// The entries of both; where they share a key, the value is `right`'s.
pub(super) fn merge(left: &Map, right: &Map, budget: &mut Budget) -> Outcome {
    if left.is_large_beside(right.len()) {
        let mut merged = budget.changeable(left, right.len())?.into_plain();
        budget.scan(right.iter().map(|(key, _)| key.len()).sum())?;
        right.iter().for_each(|(key, value)| _ = merged.insert(key.clone(), value.clone()));
        return budget.admit(merged);
    }
    let entries = || left.iter().chain(right.iter());
    budget.allocate_items(2 * (left.len() + right.len()))?;
    budget.scan(entries().map(|(key, _)| key.len()).sum())?;
    budget.admit(entries().map(|(key, value)| (key.clone(), value.clone())).collect::<Map>())
}

pub(super) fn round(
    number: &Decimal,
    places: i64,
    rounding: Rounding,
    budget: &mut Budget,
) -> Outcome<Decimal> {
    let rounded = number.round(places, rounding)?;
    pay_for_digits(number.width() + rounded.width(), budget)?;
    Ok(rounded)
}

fn scalars(operator: Arithmetic, left: &Value, right: &Value, budget: &mut Budget) -> Outcome {
    use Value::{Bytes, Duration, String, Text, Timestamp};
    let is_numeric = |value: &Value| value.is_number() || matches!(value, Text(..));
    match (operator, left, right) {
        _ if is_numeric(left) && is_numeric(right) => {
            let number = |value: &Value| match (operator, left, right) {
                (Add, Text(..), Text(..)) => value.to_number().map_err(|_| {
                    value.mismatch("a number; to join two texts, write string(a) + string(b)")
                }),
                _ => value.to_number(),
            };
            numbers(operator, &number(left)?, &number(right)?, budget)
        }
        (Add, String(a) | Text(a, _), String(b) | Text(b, _)) => {
            budget.allocate(a.len() + b.len())?;
            Ok([&**a, &**b].concat().into())
        }
        (Add, Bytes(a), Bytes(b)) => {
            budget.allocate(a.len() + b.len())?;
            Ok(Bytes([&**a, &**b].concat().into()))
        }
        (Multiply | Divide, Duration(duration), number)
        | (Multiply, number, Duration(duration))
            if is_numeric(number) =>
        {
            scale(operator, *duration, &number.to_decimal()?, budget)
        }
        (Add | Subtract, Timestamp(_) | Duration(_), String(_) | Text(..)) => {
            times(operator, left, &as_time(right)?)
        }
        (Add | Subtract, String(_) | Text(..), Timestamp(_) | Duration(_)) => {
            times(operator, &as_time(left)?, right)
        }
        _ => times(operator, left, right),
    }
}

/// Two numbers, of which at least one is a decimal or comes from a document. Whether a sender
/// writes 7 or 7.00 must not decide whether a result is truncated or overflows.
fn numbers(operator: Arithmetic, left: &Value, right: &Value, budget: &mut Budget) -> Outcome {
    let exact = left.as_int().zip(right.as_int()).and_then(|(a, b)| {
        let has_remainder = operator == Divide && a.checked_rem(b) != Some(0);
        checked(operator, a, b).filter(|_| !has_remainder)
    });
    match exact {
        Some(int) => Ok(Value::DocumentInt(int)),
        None => decimals(operator, &left.to_decimal()?, &right.to_decimal()?, budget),
    }
}

fn checked(operator: Arithmetic, a: i64, b: i64) -> Option<i64> {
    match operator {
        Add => a.checked_add(b),
        Subtract => a.checked_sub(b),
        Multiply => a.checked_mul(b),
        Divide => a.checked_div(b),
        Remainder => a.checked_rem(b),
    }
}

fn ints(operator: Arithmetic, a: i64, b: i64) -> Outcome {
    if matches!(operator, Divide | Remainder) && b == 0 {
        return Err(EvalError::new("division by zero"));
    }
    checked(operator, a, b).map(Value::Int).ok_or_else(|| {
        EvalError::new(format!(
            "int overflow: {a} {} {b} does not fit in 64 bits; convert one side with decimal()",
            Operator::Calculate(operator).symbol()
        ))
    })
}

fn decimals(operator: Arithmetic, a: &Decimal, b: &Decimal, budget: &mut Budget) -> Outcome {
    // A division is carried on for up to a few times the divisor's digits.
    let extra = if operator == Divide { 100 + 4 * b.width() } else { 0 };
    pay_for_digits(a.width() + b.width() + extra, budget)?;
    match operator {
        Add => a.add(b),
        Subtract => a.add(&b.negated()),
        Multiply => a.multiply(b),
        Divide => a.divide(b),
        Remainder => a.remainder(b),
    }
    .map(Value::Decimal)
}

fn pay_for_digits(digits: usize, budget: &mut Budget) -> Outcome<()> {
    budget.allocate(digits)?;
    budget.spend(4 + digits / 4)
}

/// A duration times or divided by a number, to the nearest nanosecond.
fn scale(
    operator: Arithmetic,
    duration: SignedDuration,
    number: &Decimal,
    budget: &mut Budget,
) -> Outcome {
    let exact = decimals(operator, &duration.as_nanos().to_string().parse()?, number, budget)?;
    let whole = round(&exact.to_decimal()?, 0, Rounding::HalfUp, budget)?;
    nanoseconds(whole.as_str().parse().unwrap_or(i128::MAX))
}

fn as_time(text: &Value) -> Outcome {
    (text.to_duration().map(Value::Duration))
        .or_else(|_| text.to_timestamp().map(Value::Timestamp))
        .map_err(|_| {
            text.mismatch(
                "a duration such as '7d' or a timestamp such as '2025-01-31T09:30:00Z'; to join \
                 a time to text, convert it with string()",
            )
        })
}

fn times(operator: Arithmetic, left: &Value, right: &Value) -> Outcome {
    use Value::{Duration, Timestamp};
    match (operator, left, right) {
        (Add, Timestamp(at), Duration(by)) | (Add, Duration(by), Timestamp(at)) => {
            timestamp(at.checked_add(*by))
        }
        (Subtract, Timestamp(at), Duration(by)) => timestamp(at.checked_add(-*by)),
        (Subtract, Timestamp(a), Timestamp(b)) => {
            nanoseconds((a.since_epoch() - b.since_epoch()).as_nanos())
        }
        (Add, Duration(a), Duration(b)) => nanoseconds(a.as_nanos() + b.as_nanos()),
        (Subtract, Duration(a), Duration(b)) => nanoseconds(a.as_nanos() - b.as_nanos()),
        _ => Err(unsupported(operator, left, right)),
    }
}

pub(super) fn timestamp(result: Option<OffsetDateTime>) -> Outcome {
    result.map(Value::Timestamp).ok_or_else(|| {
        EvalError::new("timestamp overflow: the year would be outside -9999 to 9999")
    })
}

fn nanoseconds(count: i128) -> Outcome {
    duration_from_nanoseconds(count)
        .map(Value::Duration)
        .ok_or_else(|| EvalError::new("duration overflow: the longest is about 20,000 years"))
}

fn unsupported(operator: Arithmetic, left: &Value, right: &Value) -> EvalError {
    let either = |name| left.type_name() == name || right.type_name() == name;
    let advice = match operator {
        _ if either("null") => "",
        Add if either("list") => "; to add one item to a list, write list + [item]",
        Add if either("string") => "; convert one side with string(), decimal() or int()",
        _ if either("string") => "; convert the string with decimal() or int()",
        Add | Subtract if either("timestamp") => "; a timestamp moves by a duration, such as '7d'",
        _ => "",
    };
    EvalError::new(format!(
        "`{}` does not work on {} and {}{advice}",
        Operator::Calculate(operator).symbol(),
        left.describe(),
        right.describe()
    ))
    .absent_if(either("null"))
}
