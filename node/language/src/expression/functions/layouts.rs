//! Timestamps to and from text, by `strftime` layouts.

use std::iter;
use std::ops::Range;

use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::{TimeZone, TimeZoneDatabase};

use crate::value::{OffsetDateTime, end_of_day, shorten};

/// `zone` is for a text that names no offset or zone of its own.
pub(super) fn parse(text: &str, layout: &str, zone: &TimeZone) -> Result<OffsetDateTime, String> {
    let describe = |error: jiff::Error| shorten(&error.to_string(), 200).into_owned();
    let (parts, is_hour_24) = match strtime::parse(layout, text) {
        Ok(parts) => (parts, false),
        Err(error) => (parse_hour_24(text, layout).ok_or_else(|| describe(error))?, true),
    };
    if let Some(timestamp) = parts.timestamp() {
        let zone = parts.offset().map_or_else(|| zone.clone(), TimeZone::fixed);
        return Ok(OffsetDateTime::from(timestamp).in_zone(&zone));
    }
    let year = parts.year().or(parts.iso_week_year());
    if year.is_some_and(|year| year < 1000) && has_short_year(text, layout) {
        return Err("the year needs four digits; for two, write %y".into());
    }
    let mut local = parts.to_datetime().map_err(describe)?;
    if is_hour_24 {
        local = end_of_day(local).ok_or("no time of day is later than 24:00")?;
    }
    Ok(match (parts.offset(), parts.iana_time_zone()) {
        (Some(offset), _) => OffsetDateTime { local, offset },
        (None, Some(name)) => {
            let zone = TimeZoneDatabase::bundled().get(name).map_err(describe)?;
            OffsetDateTime::from_local(local, &zone)
        }
        (None, None) => OffsetDateTime::from_local(local, zone),
    })
}

/// Reads `text` with 00 in place of its hour, if that is 24.
fn parse_hour_24(text: &str, layout: &str) -> Option<BrokenDownTime> {
    let hour = field(text, layout, "HkRT")?;
    let (before, after) = (&text[..text.len() - hour.len()], hour.strip_prefix("24")?);
    strtime::parse(layout, format!("{before}00{after}")).ok()
}

/// `strtime` takes any number of digits up to four for a full year, and so reads 30 as 0030.
fn has_short_year(text: &str, layout: &str) -> bool {
    field(text, layout, "YFG").is_some_and(|year| {
        year.trim_start_matches(['+', '-']).bytes().take_while(u8::is_ascii_digit).count() < 4
    })
}

/// The rest of `text`, from where the last directive with one of `letters` reads.
fn field<'t>(text: &'t str, layout: &str, letters: &str) -> Option<&'t str> {
    let (directive, _) = directives(layout).filter(|it| letters.contains(it.1)).last()?;
    let (_, start) = BrokenDownTime::parse_prefix(&layout[..directive.start], text).ok()?;
    Some(text.get(start..)?.trim_ascii_start())
}

/// Whether the layout's own text says that the time is in UTC, as `%H:%M:%SZ` and `%T GMT` do.
pub(super) fn spells_utc(layout: &str) -> bool {
    let is_followed_by_utc = |directive: Range<usize>| {
        let after = layout[directive.end..].trim_start_matches(['.', '0', ' ', '(']);
        let word = after.split(|c: char| !c.is_alphabetic()).next();
        matches!(word, Some("Z" | "UTC" | "GMT"))
            || after.starts_with("+00:00")
            || after.starts_with("+0000")
    };
    directives(layout).any(|it| "MSRTfN".contains(it.1) && is_followed_by_utc(it.0))
        && directives(layout).all(|it| it.1 != 'z')
}

/// `time` already has the offset of `zone`.
pub(super) fn format(
    time: OffsetDateTime,
    layout: &str,
    zone: &TimeZone,
) -> Result<String, jiff::Error> {
    let zoned = time.nearest_timestamp().to_zoned_datetime(zone.clone());
    if zoned.datetime() == time.local {
        return strtime::format(layout, &zoned);
    }
    // `jiff` has no instant for the calendar's last day, so what needs one is filled in here.
    let (mut filled, mut position) = (String::new(), 0);
    for (directive, letter) in directives(layout) {
        let text = match letter {
            's' => time.unix_seconds().to_string(),
            'Z' | 'Q' => strtime::format(&layout[directive.clone()], &zoned)?,
            _ => continue,
        };
        filled.extend([&layout[position..directive.start], &text]);
        position = directive.end;
    }
    let mut parts = BrokenDownTime::from(time.local);
    parts.set_offset(Some(time.offset));
    parts.to_string(filled + &layout[position..])
}

/// Each `%` with its flags and width, and the letter that ends it.
fn directives(layout: &str) -> impl Iterator<Item = (Range<usize>, char)> {
    let mut characters = layout.char_indices();
    iter::from_fn(move || {
        let (start, _) = characters.find(|it| it.1 == '%')?;
        let (end, letter) = characters.find(|it| it.1.is_ascii_alphabetic() || it.1 == '%')?;
        Some((start..end + 1, letter))
    })
}
