//! XSD's dates and times, and the parts of them such as `2026-05` and `--05-17`.

use std::fmt;

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{Span, Timestamp};

use super::duration::{DAY, Duration, HOUR, MINUTE, SECOND, fraction, parse_digits, parse_seconds};

#[derive(Clone, Copy, Default)]
pub(super) struct Moment {
    /// As astronomers count: XSD has no year 0, so its -0001 is 0 here.
    pub(super) year: Option<i16>,
    pub(super) month: Option<i8>,
    pub(super) day: Option<i8>,
    /// In nanoseconds since midnight.
    pub(super) time: Option<i128>,
    /// In nanoseconds ahead of UTC.
    pub(super) zone: Option<i128>,
}

impl Moment {
    /// In UTC, to the second.
    pub(super) fn at(now: Timestamp) -> Self {
        let time = i128::from(now.as_second()).rem_euclid(DAY / SECOND) * SECOND;
        Self { time: Some(time), zone: Some(0), ..Self::on(Offset::UTC.to_datetime(now).date()) }
    }

    fn on(date: Date) -> Self {
        Self {
            year: Some(date.year()),
            month: Some(date.month()),
            day: Some(date.day()),
            ..Self::default()
        }
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (text, zone) = split_zone(text.trim_ascii());
        let mut moment = Self { zone, ..Self::default() };
        if let Some(day) = text.strip_prefix("---") {
            moment.day = Some(two_digits(day)?);
        } else if let Some(rest) = text.strip_prefix("--") {
            moment.read_month_and_day(rest.strip_suffix("--").unwrap_or(rest))?;
        } else if let Some((date, time)) = text.split_once('T') {
            moment.read_date(date)?;
            moment.time = Some(parse_time(time).filter(|_| moment.day.is_some())?);
        } else if text.contains(':') {
            moment.time = Some(parse_time(text)?);
        } else {
            moment.read_date(text)?;
        }
        // With no year, 29 February is a day.
        moment.first_day(2000).map(|_| moment)
    }

    fn read_date(&mut self, text: &str) -> Option<()> {
        let unsigned = text.strip_prefix('-');
        let (digits, rest) = unsigned.unwrap_or(text).split_at_checked(4)?;
        let year = parse_digits(digits).filter(|it| *it > 0)? as i16;
        self.year = Some(if unsigned.is_some() { 1 - year } else { year });
        if rest.is_empty() { Some(()) } else { self.read_month_and_day(rest.strip_prefix('-')?) }
    }

    fn read_month_and_day(&mut self, text: &str) -> Option<()> {
        let (month, rest) = text.split_at_checked(2)?;
        self.month = Some(two_digits(month)?);
        if !rest.is_empty() {
            self.day = Some(two_digits(rest.strip_prefix('-')?)?);
        }
        Some(())
    }

    fn first_day(self, default_year: i16) -> Option<Date> {
        Date::new(self.year.unwrap_or(default_year), self.month.unwrap_or(1), self.day.unwrap_or(1))
            .ok()
    }

    /// `None` unless it has a year, a month and a day.
    pub(super) fn date(self) -> Option<Date> {
        self.first_day(self.day.and(self.year)?)
    }

    pub(super) fn written_year(self) -> Option<i16> {
        self.year.map(|year| if year > 0 { year } else { year - 1 })
    }

    /// Nanoseconds from 1970 to its start. With no zone it is in UTC.
    pub(super) fn since_epoch(self) -> Option<i128> {
        let days = self.first_day(self.year?)?.duration_since(Date::constant(1970, 1, 1));
        Some(days.as_nanos() + self.time.unwrap_or(0) - self.zone.unwrap_or(0))
    }

    /// The sum has the fields of `self`, and as many more as it needs.
    pub(super) fn plus(self, duration: Duration) -> Option<Self> {
        let time = self.time.unwrap_or(0) + duration.nanoseconds;
        let months = Span::new().try_months(i64::try_from(duration.months).ok()?).ok()?;
        let days = Span::new().try_days(i64::try_from(time.div_euclid(DAY)).ok()?).ok()?;
        let date = self.first_day(self.year?)?.checked_add(months).ok()?.checked_add(days).ok()?;
        let time = Some(time.rem_euclid(DAY)).filter(|it| *it > 0 || self.time.is_some());
        let day = Some(date.day()).filter(|it| *it > 1 || self.day.is_some() || time.is_some());
        let month =
            Some(date.month()).filter(|it| *it > 1 || self.month.is_some() || day.is_some());
        Some(Self {
            year: Some(date.year()),
            month,
            day,
            time,
            zone: self.zone.or(time.map(|_| 0)),
        })
    }

    /// In years or months if either has no day, and otherwise in days and less.
    pub(super) fn until(self, end: Self) -> Option<Duration> {
        if self.day.and(end.day).is_some() {
            return Some(Duration {
                months: 0,
                nanoseconds: end.since_epoch()? - self.since_epoch()?,
            });
        }
        let months = self.month.zip(end.month).map_or(0, |(start, end)| i128::from(end - start));
        Some(Duration { months: i128::from(end.year? - self.year?) * 12 + months, nanoseconds: 0 })
    }
}

fn two_digits(text: &str) -> Option<i8> {
    parse_digits(text).filter(|_| text.len() == 2).map(|it| it as i8)
}

/// `hh:mm`, in nanoseconds.
fn hours_and_minutes(text: &str) -> Option<i128> {
    let (hours, minutes) = text.split_once(':')?;
    let (hours, minutes) = (two_digits(hours)?, two_digits(minutes)?);
    (hours < 24 && minutes < 60).then(|| i128::from(hours) * HOUR + i128::from(minutes) * MINUTE)
}

fn parse_time(text: &str) -> Option<i128> {
    let (start, seconds) = text.rsplit_once(':')?;
    two_digits(seconds.split('.').next()?).filter(|it| *it < 60 && !seconds.ends_with('.'))?;
    Some(hours_and_minutes(start)? + parse_seconds(seconds)?)
}

fn split_zone(text: &str) -> (&str, Option<i128>) {
    let offset = || {
        let (rest, zone) = text.split_at_checked(text.len().checked_sub("+00:00".len())?)?;
        let size = hours_and_minutes(zone.strip_prefix(['+', '-'])?)?;
        Some((rest, Some(if zone.starts_with('-') { -size } else { size })))
    };
    text.strip_suffix('Z').map(|rest| (rest, Some(0))).or_else(offset).unwrap_or((text, None))
}

/// For a moment that starts with its year, or is just a time.
impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(year) = self.written_year() {
            write!(f, "{}{:04}", if year < 0 { "-" } else { "" }, year.abs())?;
        }
        [self.month, self.day].iter().flatten().try_for_each(|it| write!(f, "-{it:02}"))?;
        if let Some(time) = self.time {
            let (hour, minute, second) =
                (time / HOUR, time % HOUR / MINUTE, time % MINUTE / SECOND);
            let separator = if self.year.is_some() { "T" } else { "" };
            write!(f, "{separator}{hour:02}:{minute:02}:{second:02}{}", fraction(time))?;
        }
        match self.zone {
            None => Ok(()),
            Some(0) => f.write_str("Z"),
            Some(zone) => {
                let sign = if zone < 0 { '-' } else { '+' };
                write!(f, "{sign}{:02}:{:02}", zone.abs() / HOUR, zone.abs() % HOUR / MINUTE)
            }
        }
    }
}
