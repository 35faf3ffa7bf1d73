//! Timestamps and durations. Unless a zone is named, a timestamp is read at its own offset, and
//! never in the machine's zone.

use jiff::civil::DateTime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};
use jiff::{SignedDuration, Span};

use super::{Call, Function, Outcome, function, layouts};
use crate::expression::arithmetic;
use crate::expression::tree::Arithmetic;
use crate::value::{OffsetDateTime, shorten};
use crate::{EvalError, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("now", 0..=0, "now()", now),
    function("timestamp", 1..=3, "timestamp(text) or timestamp(text, layout, zone)", timestamp),
    function("duration", 1..=1, "duration('1h30m')", |it| Ok(it.single(0)?.to_duration()?.into())),
    function("getFullYear", 1..=2, "time.getFullYear(zone)", |it| part(it, |at| at.year().into())),
    function("getMonth", 1..=2, "time.getMonth(zone)", |it| part(it, |at| (at.month() - 1).into())),
    function("getDate", 1..=2, "time.getDate(zone)", |call| part(call, |at| at.day().into())),
    function("getDayOfMonth", 1..=2, "time.getDayOfMonth(zone)", |call| {
        part(call, |at| (at.day() - 1).into())
    }),
    function("getDayOfYear", 1..=2, "time.getDayOfYear(zone)", |call| {
        part(call, |at| (at.day_of_year() - 1).into())
    }),
    function("getDayOfWeek", 1..=2, "time.getDayOfWeek(zone)", |call| {
        part(call, |at| at.weekday().to_sunday_zero_offset().into())
    }),
    function("getDays", 1..=1, "duration.getDays()", |call| {
        Ok((call.single(0)?.to_duration()?.as_hours() / 24).into())
    }),
    function("getHours", 1..=2, "time.getHours(zone)", |call| {
        total_or_part(call, SignedDuration::from_hours(1), |at| at.hour().into())
    }),
    function("getMinutes", 1..=2, "time.getMinutes(zone)", |call| {
        total_or_part(call, SignedDuration::from_mins(1), |at| at.minute().into())
    }),
    function("getSeconds", 1..=2, "time.getSeconds(zone)", |call| {
        total_or_part(call, SignedDuration::from_secs(1), |at| at.second().into())
    }),
    function("getMilliseconds", 1..=2, "time.getMilliseconds(zone)", |call| {
        total_or_part(call, SignedDuration::from_millis(1), |at| at.millisecond().into())
    }),
    function("addDays", 2..=3, "time.addDays(days, zone)", |call| add(call, Span::try_days)),
    function("addMonths", 2..=3, "time.addMonths(months, zone)", |it| add(it, Span::try_months)),
    function("addYears", 2..=3, "time.addYears(years, zone)", |call| add(call, Span::try_years)),
    function("startOfDay", 1..=2, "time.startOfDay(zone)", |call| {
        let (time, zone) = zoned(call, 1)?;
        Ok(OffsetDateTime::from_local(time.local.start_of_day(), &zone).into())
    }),
];

fn now(call: &mut Call) -> Outcome {
    call.scope.now().map(Value::from).ok_or_else(|| {
        EvalError::new(
            "now() is not available here; call it in a step, or use the property ReceivedAt",
        )
    })
}

fn timestamp(call: &mut Call) -> Outcome {
    let Some(layout) = call.optional(1, layout)? else {
        return match call.single(0)? {
            seconds if seconds.is_number() => from_unix(&seconds, call),
            other => other.to_timestamp().map(Value::Timestamp),
        };
    };
    let (text, zone) = (call.string(0)?, zone(call, 2)?.unwrap_or(TimeZone::UTC));
    layouts::parse(text.trim(), &layout, &zone).map(Value::Timestamp).map_err(|cause| {
        let (text, layout) = (shorten(&text, 60), shorten(&layout, 60));
        EvalError::new(format!("{text:?} does not fit {layout:?}: {cause}"))
    })
}

fn from_unix(seconds: &Value, call: &mut Call) -> Outcome {
    let since_epoch = match seconds.as_int() {
        Some(seconds) => SignedDuration::from_secs(seconds),
        None => {
            let second = SignedDuration::from_secs(1).into();
            arithmetic::apply(Arithmetic::Multiply, &second, seconds, call.budget)?.to_duration()?
        }
    };
    arithmetic::timestamp(OffsetDateTime::from_unix(since_epoch, Offset::UTC))
}

pub(super) fn format(call: &mut Call) -> Outcome {
    if let [Value::String(text), _] = call.arguments
        && text.contains(['%', '{'])
    {
        let advice = "a list; write it like '%s owes %.2f'.format([name, amount])";
        return Err(call.arguments[1].mismatch(advice));
    }
    let ((mut time, mut zone), layout) = (zoned(call, 2)?, layout(call, 1)?);
    if call.arguments.len() == 2 && layouts::spells_utc(&layout) {
        (time, zone) = (time.in_zone(&TimeZone::UTC), TimeZone::UTC);
    }
    layouts::format(time, &layout, &zone).map(Value::from).map_err(|error| {
        EvalError::new(format!("{:?} is not a valid layout: {error}", shorten(&layout, 60)))
    })
}

fn layout(call: &mut Call, index: usize) -> Outcome<String> {
    let layout = call.string(index)?;
    if !layout.contains('%') {
        let advice = "a date layout; write '%Y-%m-%d %H:%M:%S' for yyyy-MM-dd HH:mm:ss";
        return Err(Value::from(layout).mismatch(advice));
    }
    // A few characters of layout can ask for a field 255 wide.
    call.budget.allocate(64 * layout.len())?;
    Ok(layout.to_string())
}

/// Looks in the zone data built into the binary, so that every node gives the same answer.
fn zone(call: &mut Call, index: usize) -> Outcome<Option<TimeZone>> {
    let Some(name) = call.optional(index, Call::string)? else { return Ok(None) };
    call.budget.spend(8)?;
    // CEL lets an offset go without its plus sign.
    let sign = if name.starts_with(|c: char| c.is_ascii_digit()) { "+" } else { "" };
    DateTimeParser::new()
        .parse_time_zone_with(&TimeZoneDatabase::bundled(), format!("{sign}{name}"))
        .map(Some)
        .map_err(|_| Value::from(name).mismatch("a time zone such as 'Europe/Oslo' or '+01:00'"))
}

/// The first argument and its zone: the one that the argument at `zone_index` names, or else its
/// own offset.
fn zoned(call: &mut Call, zone_index: usize) -> Outcome<(OffsetDateTime, TimeZone)> {
    let time = call.timestamp(0)?;
    Ok(match zone(call, zone_index)? {
        Some(zone) => (time.in_zone(&zone), zone),
        None => (time, TimeZone::fixed(time.offset)),
    })
}

fn part(call: &mut Call, part: fn(DateTime) -> i64) -> Outcome {
    Ok(part(zoned(call, 1)?.0.local).into())
}

/// How many whole `unit`s a duration lasts, or that part of a timestamp.
fn total_or_part(call: &mut Call, unit: SignedDuration, of: fn(DateTime) -> i64) -> Outcome {
    let duration = match (call.single(0)?, call.arguments.len()) {
        (Value::Timestamp(_), _) | (_, 2) => None,
        (other, _) => other.to_duration().ok(),
    };
    match duration {
        Some(duration) => Ok(Value::Int((duration.as_nanos() / unit.as_nanos()) as i64)),
        None => part(call, of),
    }
}

fn add(call: &mut Call, span: fn(Span, i64) -> Result<Span, jiff::Error>) -> Outcome {
    let ((time, zone), count) = (zoned(call, 2)?, call.int(1)?);
    if count == 0 {
        // Looking up the offset again would move a time in the repeated hour of autumn to its first
        // occurrence.
        return Ok(time.into());
    }
    let moved = span(Span::new(), count).and_then(|span| time.local.checked_add(span));
    arithmetic::timestamp(moved.ok().map(|local| OffsetDateTime::from_local(local, &zone)))
}
