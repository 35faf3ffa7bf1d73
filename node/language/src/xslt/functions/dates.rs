//! EXSLT's `dates-and-times`. What is not valid gives an empty string or NaN, as it says.

use jiff::civil::Date;

use super::calendar::Moment;
use super::duration::{Duration, HOUR, MINUTE, SECOND};
use super::{Function, function, number, text};
use crate::document::xpath::Outcome;
use crate::xslt::program::Site;
use crate::xslt::run::{Call, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("date-time", 0..=0, |it, _| written(Some(Moment::at(it.environment.input.now)))),
    function("date", 0..=1, |it, _| {
        written(moment(it)?.filter(|it| it.date().is_some()).map(|it| Moment { time: None, ..it }))
    }),
    function("time", 0..=1, |it, _| {
        let timed = moment(it)?.filter(|it| it.time.is_some());
        written(timed.map(|Moment { time, zone, .. }| Moment { time, zone, ..Moment::default() }))
    }),
    function("year", 0..=1, |it, _| field(moment(it)?.and_then(Moment::written_year))),
    function("leap-year", 0..=1, |it, _| {
        let start = moment(it)?.and_then(|it| Date::new(it.year?, 1, 1).ok());
        Ok(start.map_or(Value::Number(f64::NAN), |it| Value::Bool(it.in_leap_year())))
    }),
    function("month-in-year", 0..=1, |it, _| field(moment(it)?.and_then(|it| it.month))),
    function("month-name", 0..=1, |it, _| written(month(it)?.map(|it| it.strftime("%B")))),
    function("month-abbreviation", 0..=1, |it, _| written(month(it)?.map(|it| it.strftime("%b")))),
    function("week-in-year", 0..=1, |it, _| field(date(it)?.map(|it| it.iso_week_date().week()))),
    function("week-in-month", 0..=1, |it, _| {
        let days_before = |it: Date| it.first_of_month().weekday().to_monday_zero_offset();
        field(date(it)?.map(|it| (days_before(it) + it.day() - 1) / 7 + 1))
    }),
    function("day-in-year", 0..=1, |it, _| field(date(it)?.map(Date::day_of_year))),
    function("day-in-month", 0..=1, |it, _| field(moment(it)?.and_then(|it| it.day))),
    function("day-of-week-in-month", 0..=1, |it, _| {
        field(date(it)?.map(|it| (it.day() - 1) / 7 + 1))
    }),
    function("day-in-week", 0..=1, |it, _| {
        field(date(it)?.map(|it| it.weekday().to_sunday_one_offset()))
    }),
    function("day-name", 0..=1, |it, _| written(date(it)?.map(|it| it.strftime("%A")))),
    function("day-abbreviation", 0..=1, |it, _| written(date(it)?.map(|it| it.strftime("%a")))),
    function("hour-in-day", 0..=1, |it, _| field(time(it)?.map(|it| (it / HOUR) as f64))),
    function("minute-in-hour", 0..=1, |it, _| {
        field(time(it)?.map(|it| (it % HOUR / MINUTE) as f64))
    }),
    function("second-in-minute", 0..=1, |it, _| field(time(it)?.map(|it| in_seconds(it % MINUTE)))),
    function("add", 2..=2, |it, _| {
        let both = moment(it)?.zip(Duration::parse(&it.text(1)?));
        written(both.and_then(|(start, duration)| start.plus(duration)))
    }),
    function("difference", 2..=2, |it, _| {
        let both = moment(it)?.zip(Moment::parse(&it.text(1)?));
        written(both.and_then(|(start, end)| start.until(end)))
    }),
    function("add-duration", 2..=2, |it, _| {
        written(Duration::sum([it.text(0)?, it.text(1)?].iter().map(|it| Duration::parse(it))))
    }),
    function("sum", 1..=1, |it, _| {
        let texts = it.texts(0)?;
        written(
            Duration::sum(texts.iter().map(|it| Duration::parse(it))).filter(|_| !texts.is_empty()),
        )
    }),
    function("duration", 0..=1, |it, _| {
        let seconds = if it.arguments.is_empty() { now_in_seconds(it) } else { it.number(0)? };
        written(Duration::of_seconds(seconds))
    }),
    function("seconds", 0..=1, seconds),
];

/// The first argument, or else the present.
fn moment(call: &mut Call<'_, '_>) -> Outcome<Option<Moment>> {
    Ok(match call.arguments {
        [] => Some(Moment { zone: None, ..Moment::at(call.environment.input.now) }),
        _ => Moment::parse(&call.text(0)?),
    })
}

fn date(call: &mut Call<'_, '_>) -> Outcome<Option<Date>> {
    Ok(moment(call)?.and_then(Moment::date))
}

/// Some day in the month.
fn month(call: &mut Call<'_, '_>) -> Outcome<Option<Date>> {
    Ok(moment(call)?.and_then(|it| Date::new(2000, it.month?, 1).ok()))
}

fn time(call: &mut Call<'_, '_>) -> Outcome<Option<i128>> {
    Ok(moment(call)?.and_then(|it| it.time))
}

fn seconds<'a>(call: &mut Call<'a, '_>, _: &'a Site) -> Outcome<Value<'a>> {
    if call.arguments.is_empty() {
        return number(now_in_seconds(call));
    }
    let text = call.text(0)?;
    let duration = Duration::parse(&text).filter(|it| it.months == 0).map(|it| it.nanoseconds);
    field(duration.or_else(|| Moment::parse(&text)?.since_epoch()).map(in_seconds))
}

fn now_in_seconds(call: &Call<'_, '_>) -> f64 {
    call.environment.input.now.as_second() as f64
}

/// By way of its digits, which gives the float that is nearest to them.
fn in_seconds(nanoseconds: i128) -> f64 {
    format!("{nanoseconds}e-{}", SECOND.ilog10()).parse().expect("it is a number")
}

fn field<'a>(value: Option<impl Into<f64>>) -> Outcome<Value<'a>> {
    number(value.map_or(f64::NAN, Into::into))
}

fn written<'a>(value: Option<impl ToString>) -> Outcome<Value<'a>> {
    text(value.map(|it| it.to_string()).unwrap_or_default())
}
