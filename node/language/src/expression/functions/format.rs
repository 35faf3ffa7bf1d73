//! `format`: CEL's `'%s owes %.2f'.format([name, amount])`, and a timestamp's layout.

use super::{Call, Function, Outcome, function, time};
use crate::expression::arithmetic;
use crate::value::Rounding;
use crate::{Decimal, EvalError, Value};

pub(super) const FUNCTIONS: &[Function] =
    &[function("format", 2..=3, "'%s: %.2f'.format([a, b]) or time.format('%Y-%m-%d')", format)];

/// What C's `printf` gives `%f` and `%e`.
const PLACES_DEFAULT: i64 = 6;

fn format(call: &mut Call) -> Outcome {
    let [_, Value::List(values)] = call.arguments else { return time::format(call) };
    let layout = call.string(0)?;
    call.budget.allocate(layout.len())?;
    let mut values = values.iter();
    let (mut result, mut rest) = (String::new(), &*layout);
    while let Some((before, after)) = rest.split_once('%') {
        result.push_str(before);
        call.budget.spend(1)?;
        if let Some(after) = after.strip_prefix('%') {
            result.push('%');
            rest = after;
            continue;
        }
        let clause;
        (clause, rest) = Clause::parse(after)?;
        let value = values.next().ok_or_else(|| miscount("fewer"))?;
        result.push_str(&clause.apply(value, call)?);
    }
    if values.next().is_some() {
        return Err(miscount("more"));
    }
    result.push_str(rest);
    Ok(result.into())
}

fn miscount(than: &str) -> EvalError {
    EvalError::new(format!("the list has {than} values than the layout has `%` clauses"))
}

/// `%`, an optional width, optional `.places`, and a verb.
struct Clause {
    zeros: bool,
    width: usize,
    places: i64,
    verb: char,
}

impl Clause {
    /// Reads what follows a `%`, and returns the rest of the layout too.
    fn parse(text: &str) -> Outcome<(Self, &str)> {
        let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let numbers = &text[..text.len() - rest.len()];
        let clause = || {
            let verb = rest.chars().next().filter(|verb| "sdfexXob".contains(*verb))?;
            let (width, places) = match numbers.split_once('.') {
                Some((width, places)) if "fe".contains(verb) => (width, places.parse().ok()?),
                Some(_) => return None,
                None => (numbers, PLACES_DEFAULT),
            };
            let zeros = width.starts_with('0');
            let width = if width.is_empty() { 0 } else { width.parse().ok()? };
            Some((Self { zeros, width, places, verb }, &rest[1..]))
        };
        clause().ok_or_else(|| {
            EvalError::new(
                "a `%` must start %s, %d, %f, %.2f, %e, %x, %X, %o or %b; write %% for a percent \
                 sign",
            )
        })
    }

    fn apply(&self, value: &Value, call: &mut Call) -> Outcome<String> {
        let value = call.budget.read(value)?;
        let text = match (self.verb, &*value) {
            ('s', _) => call.budget.text(&value)?.to_string(),
            ('f', _) => rounded(&value.to_decimal()?, self.places, call)?.to_string(),
            ('e', _) => scientific(&value.to_decimal()?, self.places, call)?,
            ('d', _) => {
                let number = value.to_decimal()?;
                let whole = rounded(&number, 0, call)?;
                if whole != number {
                    return Err(value.mismatch("a whole number; use %f or %s"));
                }
                whole.to_string()
            }
            ('x' | 'X', Value::String(text) | Value::Text(text, _)) => hex(text.as_bytes(), call)?,
            ('x' | 'X', Value::Bytes(bytes)) => hex(bytes, call)?,
            ('b', Value::Bool(bool)) => u8::from(*bool).to_string(),
            _ => {
                let int = value.to_int()?;
                let (sign, digits) = (if int < 0 { "-" } else { "" }, int.unsigned_abs());
                match self.verb {
                    'o' => format!("{sign}{digits:o}"),
                    'b' => format!("{sign}{digits:b}"),
                    _ => format!("{sign}{digits:x}"),
                }
            }
        };
        let mut text = if self.verb == 'X' { text.to_ascii_uppercase() } else { text };
        let missing = self.width.saturating_sub(text.chars().count());
        call.budget.allocate(missing.saturating_add(text.len()))?;
        let at = usize::from(self.zeros && text.starts_with('-'));
        text.insert_str(at, &if self.zeros { "0" } else { " " }.repeat(missing));
        Ok(text)
    }
}

/// Rounds as `round()` does, so that a formatted amount agrees with a computed one.
fn rounded(number: &Decimal, places: i64, call: &mut Call) -> Outcome<Decimal> {
    arithmetic::round(number, places, Rounding::HalfUp, call.budget)
}

fn scientific(number: &Decimal, places: i64, call: &mut Call) -> Outcome<String> {
    let mut mantissa = |exponent: i64| {
        let shifted = number.multiply(&format!("1e{}", -exponent).parse()?)?;
        rounded(&shifted, places, call)
    };
    let mut exponent = number.exponent();
    let mut digits = mantissa(exponent)?;
    if digits.exponent() > 0 {
        // Rounding made 9.99 into 10.0.
        exponent += 1;
        digits = mantissa(exponent)?;
    }
    Ok(format!("{digits}e{exponent:+03}"))
}

fn hex(bytes: &[u8], call: &mut Call) -> Outcome<String> {
    call.budget.allocate(2 * bytes.len())?;
    Ok(hex::encode(bytes))
}
