//! What BizTalk's functoids do, where XPath has nothing quite like it.
//!
//! `number` reads text as a functoid does, with NaN for what is no number, and `text` writes a
//! result as one does. Between the two, XPath's own arithmetic serves.

use std::cmp::Ordering;

use jiff::Span;
use jiff::tz::TimeZone;

use super::{Function, function, number, text};
use crate::document::xpath::{Environment, Outcome};
use crate::dotnet::dates::{self, Parsed};
use crate::dotnet::numbers::{format_double, parse_double, round_double};
use crate::dotnet::recased;
use crate::xslt::program::Site;
use crate::xslt::run::{Call, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("number", 1..=1, |it, _| number(read(it, 0)?)),
    function("text", 1..=1, |it, _| written(Some(it.number(0)?))),
    function("isNumber", 1..=1, |it, _| Ok(Value::Bool(!read(it, 0)?.is_nan()))),
    function("isDate", 1..=1, |it, _| Ok(Value::Bool(dates::parse(&it.text(0)?).is_some()))),
    function("isTrue", 1..=1, |it, _| {
        Ok(Value::Bool(it.text(0)?.trim().eq_ignore_ascii_case("true") || read(it, 0)? > 0.0))
    }),
    function("compare", 2..=2, |it, _| number(f64::from(compare(it)? as i8))),
    function("upper", 1..=1, |it, _| text(recased(&it.text(0)?, char::to_uppercase))),
    function("lower", 1..=1, |it, _| text(recased(&it.text(0)?, char::to_lowercase))),
    function("trimLeft", 1..=1, |it, _| text(it.text(0)?.trim_start().to_owned())),
    function("trimRight", 1..=1, |it, _| text(it.text(0)?.trim_end().to_owned())),
    function("left", 2..=2, |it, _| part(&it.text(0)?, 0, count(it, 1)?)),
    function("right", 2..=2, |it, _| {
        let (whole, count) = (it.text(0)?, count(it, 1)?);
        part(&whole, whole.chars().count().saturating_sub(count), count)
    }),
    function("extract", 3..=3, |it, _| match (count(it, 1)?.checked_sub(1), count(it, 2)?) {
        (Some(start), end) => part(&it.text(0)?, start, end.saturating_sub(start)),
        (None, _) => text(""),
    }),
    function("find", 2..=2, |it, _| {
        let (whole, wanted) = (it.text(0)?, it.text(1)?);
        let start = whole.find(&*wanted).filter(|_| !wanted.is_empty());
        number(start.map_or(0, |start| whole[..start].chars().count() + 1) as f64)
    }),
    function("character", 1..=1, |it, _| {
        let code = u8::try_from(count(it, 0)?).ok().filter(|it| (1..128).contains(it));
        text(String::from_iter(code.map(char::from)))
    }),
    function("code", 1..=1, |it, _| written(it.text(0)?.encode_utf16().next().map(f64::from))),
    function("hex", 1..=1, |it, _| text(int(it)?.map_or_else(String::new, |it| format!("{it:X}")))),
    function("octal", 1..=1, |it, _| {
        text(int(it)?.map_or_else(String::new, |it| format!("{it:o}")))
    }),
    function("integer", 1..=1, |it, _| {
        let floor = read(it, 0)?.floor();
        written(Some(floor).filter(|it| f64::from(*it as i32) == *it))
    }),
    function("round", 2..=2, |it, _| {
        let places = Some(read(it, 1)?).filter(|it| !it.is_nan());
        let number = read(it, 0)?;
        written(places.and_then(|places| round_double(number, places as i32)))
    }),
    function("math", 2..=3, math),
    function("sum", 1..=1, |it, _| written(numbers(it)?.0.into_iter().reduce(|a, b| a + b))),
    function("min", 1..=1, |it, _| written(numbers(it)?.0.into_iter().reduce(f64::min))),
    function("max", 1..=1, |it, _| written(numbers(it)?.0.into_iter().reduce(f64::max))),
    function("average", 1..=1, |it, _| {
        let (numbers, count) = numbers(it)?;
        written(numbers.into_iter().reduce(|a, b| a + b).map(|sum| sum / count as f64))
    }),
    function("addDays", 2..=2, |it, _| {
        let days = Some(read(it, 1)?).filter(|it| !it.is_nan());
        let days = days.and_then(|days| Span::new().try_days(days as i64).ok());
        let date = match dates::parse(&it.text(0)?).zip(days) {
            Some((Parsed::Whole(time), days)) => time.date().checked_add(days).ok(),
            _ => None,
        };
        text(date.map_or_else(String::new, |it| it.to_string()))
    }),
    function("keep", 3..=usize::MAX, keep),
    function("kept", 2..=2, |it, _| {
        let (name, first) = (it.text(0)?, it.text(1)?);
        text(it.environment.fields.get(&*name).map_or(&*first, |it| it).to_owned())
    }),
    function("guid", 0..=0, |it, _| {
        text(uuid::Builder::from_random_bytes(it.environment.draw()).into_uuid().to_string())
    }),
    function("now", 1..=1, |it, _| {
        let now = TimeZone::UTC.to_datetime(it.environment.input.now);
        text(dates::format(now, &it.text(0)?).map_err(crate::EvalError::new)?)
    }),
];

fn read(call: &mut Call<'_, '_>, index: usize) -> Outcome<f64> {
    Ok(parse_double(&call.text(index)?).unwrap_or(f64::NAN))
}

/// What is negative or no number counts as 0.
fn count(call: &mut Call<'_, '_>, index: usize) -> Outcome<usize> {
    Ok(read(call, index)? as usize)
}

fn int(call: &mut Call<'_, '_>) -> Outcome<Option<i32>> {
    Ok(parse_double(&call.text(0)?).map(|it| it as i32))
}

/// Those of the nodes' texts that are numbers, and how many nodes there are.
fn numbers(call: &mut Call<'_, '_>) -> Outcome<(Vec<f64>, usize)> {
    let texts = call.texts(0)?;
    Ok((texts.iter().filter_map(|it| parse_double(it)).collect(), texts.len()))
}

fn written<'a>(number: Option<f64>) -> Outcome<Value<'a>> {
    let finite = number.filter(|it| it.is_finite());
    text(finite.and_then(|it| format_double(it, "").ok()).unwrap_or_default())
}

fn part<'a>(whole: &str, start: usize, length: usize) -> Outcome<Value<'a>> {
    text(whole.chars().skip(start).take(length).collect::<String>())
}

/// As numbers if both are, and otherwise by code unit.
fn compare(call: &mut Call<'_, '_>) -> Outcome<Ordering> {
    let (left, right) = (call.text(0)?, call.text(1)?);
    let order = read(call, 0)?.partial_cmp(&read(call, 1)?);
    Ok(order.unwrap_or_else(|| left.encode_utf16().cmp(right.encode_utf16())))
}

/// Gives its first argument. The others are names and values, which are all computed before any is stored.
fn keep<'a>(call: &mut Call<'a, '_>, _: &'a Site) -> Outcome<Value<'a>> {
    let result = call.object(0)?;
    let pairs = (2..call.arguments.len()).step_by(2);
    let pairs =
        pairs.map(|index| Ok((call.text(index - 1)?.to_string(), call.text(index)?.to_string())));
    let pairs = pairs.collect::<Outcome<Vec<_>>>()?;
    let run = &mut *call.environment;
    run.fields.extend(pairs);
    run.reserve(run.fields.iter().map(|(name, value)| name.len() + value.len()).sum())?;
    Ok(result)
}

/// A method of `System.Math`, by its name.
fn math<'a>(call: &mut Call<'a, '_>, _: &'a Site) -> Outcome<Value<'a>> {
    let x = call.number(1)?;
    let y = (call.arguments.len() > 2).then(|| call.number(2)).transpose()?;
    number(match (&*call.text(0)?, y) {
        (_, Some(y)) if x.is_nan() || y.is_nan() => f64::NAN,
        ("Abs", None) => x.abs(),
        ("Sqrt", None) => x.sqrt(),
        ("Sin", None) => x.sin(),
        ("Cos", None) => x.cos(),
        ("Tan", None) => x.tan(),
        ("Atan", None) => x.atan(),
        ("Exp", None) => x.exp(),
        ("Log", None) => x.ln(),
        ("Log10", None) => x.log10(),
        ("Log", Some(base)) => x.ln() / base.ln(),
        ("Pow", Some(power)) => x.powf(power),
        ("Min", Some(other)) => x.min(other),
        ("Max", Some(other)) => x.max(other),
        (name, _) => Err(crate::EvalError::new(format!("Math has no such method as {name:?}")))?,
    })
}
