//! How fast, and at what hours, a port works.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};

/// So many attempts in a period, evenly spaced.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    /// Above zero, as is the period.
    pub count: u32,
    pub period: SignedDuration,
}

/// The same hours on some days of each week.
#[derive(Clone, Debug)]
pub struct Window {
    pub(crate) from: Time,
    /// On the next day, unless it is after `from`.
    pub(crate) to: Time,
    /// Whether it opens on each day, from Monday. It does on at least one.
    pub(crate) days: [bool; 7],
    pub(crate) zone: TimeZone,
}

impl Window {
    pub fn is_open(&self, now: Timestamp) -> bool {
        self.closed_until(now).is_none()
    }

    /// When it next opens, or `None` while it is open.
    pub fn closed_until(&self, now: Timestamp) -> Option<Timestamp> {
        let yesterday = self.zone.to_datetime(now).date().yesterday().ok()?;
        // Two weeks, since a change of the clocks can swallow one whole opening.
        let openings = yesterday.series(1.day()).take(16).filter_map(|day| self.opening_on(day));
        let (start, _) = openings.into_iter().find(|(start, end)| start < end && now < *end)?;
        (now < start).then_some(start)
    }

    fn opening_on(&self, day: Date) -> Option<(Timestamp, Timestamp)> {
        self.days[day.weekday().to_monday_zero_offset() as usize].then_some(())?;
        let last_day = if self.to > self.from { day } else { day.tomorrow().ok()? };
        let at = |day: Date, time| self.zone.to_timestamp(day.to_datetime(time)).ok();
        at(day, self.from).zip(at(last_day, self.to))
    }
}
