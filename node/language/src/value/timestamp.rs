//! Timestamps that remember the offset they were written with.
//!
//! Invariant: equality, order and text depend on the instant alone. The offset only says which
//! calendar day and time of day that is.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::shorten;

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const DATE_LENGTH: usize = "2025-01-31".len();

/// A date and time, and their offset from UTC. Unlike a [`Timestamp`], it reaches to the end of
/// 9999-12-31, which many systems write for "no end".
#[derive(Clone, Copy, Debug)]
pub struct OffsetDateTime {
    pub(crate) local: DateTime,
    pub(crate) offset: Offset,
}

impl OffsetDateTime {
    /// That long after the Unix epoch, unless the year is then outside -9999 to 9999.
    pub(crate) fn from_unix(since_epoch: SignedDuration, offset: Offset) -> Option<Self> {
        let shifted = since_epoch.checked_add(offset.duration_since(Offset::UTC))?;
        Some(Self { local: EPOCH.checked_add(shifted).ok()?, offset })
    }

    /// The instant of the local time `local` in `zone`. Around a change of daylight saving time, a
    /// repeated time is its first occurrence, and a skipped one moves forward.
    pub(crate) fn from_local(local: DateTime, zone: &TimeZone) -> Self {
        match zone.to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Unambiguous { offset }
            | AmbiguousOffset::Fold { before: offset, .. } => Self { local, offset },
            AmbiguousOffset::Gap { before, after } => Self { local, offset: before }.at(after),
        }
    }

    pub fn since_epoch(self) -> SignedDuration {
        self.local.duration_since(EPOCH) - self.offset.duration_since(Offset::UTC)
    }

    pub fn offset(self) -> Offset {
        self.offset
    }

    /// Unix seconds, rounded down.
    pub(crate) fn unix_seconds(self) -> i64 {
        let since_epoch = self.since_epoch();
        since_epoch.as_secs() - i64::from(since_epoch.subsec_nanos() < 0)
    }

    pub(crate) fn checked_add(self, duration: SignedDuration) -> Option<Self> {
        Some(Self { local: self.local.checked_add(duration).ok()?, ..self })
    }

    /// The same instant, with the offset that `zone` has then.
    pub(crate) fn in_zone(self, zone: &TimeZone) -> Self {
        self.at(zone.to_offset(self.nearest_timestamp()))
    }

    /// Clamps at the end of 9999-12-31, so that a "no end" date can be shown in every zone.
    fn at(self, offset: Offset) -> Self {
        Self { local: self.local.saturating_add(offset.duration_since(self.offset)), offset }
    }

    pub(crate) fn nearest_timestamp(self) -> Timestamp {
        let end = if self.local < EPOCH { Timestamp::MIN } else { Timestamp::MAX };
        self.offset.to_timestamp(self.local).unwrap_or(end)
    }
}

/// What the hour 24 means, given the same time read with the hour 00: the midnight that ends the
/// day. Any time past 24:00 is invalid.
pub(crate) fn end_of_day(start: DateTime) -> Option<DateTime> {
    (start.time() == Time::midnight()).then(|| start.saturating_add(SignedDuration::from_hours(24)))
}

impl From<Timestamp> for OffsetDateTime {
    fn from(timestamp: Timestamp) -> Self {
        Self { local: Offset::UTC.to_datetime(timestamp), offset: Offset::UTC }
    }
}

impl FromStr for OffsetDateTime {
    type Err = String;

    /// Reads RFC 3339, and XML Schema's dates: without a time it is midnight, without an offset
    /// UTC.
    fn from_str(text: &str) -> Result<Self, String> {
        parse(text.trim()).or_else(|| parse_schema_form(text.trim())).ok_or_else(|| {
            format!(
                "{:?} is not a timestamp such as 2025-01-31T09:30:00Z or 2025-01-31; for another \
                 layout, use timestamp(text, '%d.%m.%Y')",
                shorten(text, 40)
            )
        })
    }
}

fn parse(text: &str) -> Option<OffsetDateTime> {
    let pieces = Pieces::parse(text).ok()?;
    let zone = pieces.time_zone_annotation();
    let offset = pieces.to_numeric_offset().or(zone.is_none().then_some(Offset::UTC))?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
    Some(OffsetDateTime { local, offset })
}

/// What XML Schema allows beyond RFC 3339: a date with an offset, the hour 24, and a fraction finer
/// than nanoseconds.
fn parse_schema_form(text: &str) -> Option<OffsetDateTime> {
    let (date, rest) = text.split_at_checked(DATE_LENGTH)?;
    if rest.starts_with(['Z', 'z', '+', '-']) {
        return parse(&format!("{date}T00:00{rest}"));
    }
    if let Some(minutes) = rest.strip_prefix(['T', 't', ' '])?.strip_prefix("24") {
        let start = parse(&format!("{date}T00{minutes}"))?;
        return Some(OffsetDateTime { local: end_of_day(start.local)?, ..start });
    }
    let (seconds, fraction) = text.split_once('.')?;
    let offset = fraction.trim_start_matches(|c: char| c.is_ascii_digit());
    let nanoseconds = fraction[..fraction.len() - offset.len()].get(..9)?;
    parse(&format!("{seconds}.{nanoseconds}{offset}"))
}

/// RFC 3339 in UTC, or at its own offset if the year in UTC would have five digits.
impl fmt::Display for OffsetDateTime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.local.checked_sub(self.offset.duration_since(Offset::UTC)) {
            Ok(utc) => write!(formatter, "{utc}Z"),
            Err(_) => write!(formatter, "{}", Pieces::from(self.local).with_offset(self.offset)),
        }
    }
}

impl Ord for OffsetDateTime {
    fn cmp(&self, other: &Self) -> Ordering {
        self.since_epoch().cmp(&other.since_epoch())
    }
}

impl PartialOrd for OffsetDateTime {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for OffsetDateTime {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for OffsetDateTime {}
