//! When a `schedule` port is due.

use std::fmt;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::Timestamp;
use jiff::tz::{TimeZone, TimeZoneDatabase};

#[derive(Debug)]
pub struct Schedule {
    cron: Cron,
    zone: TimeZone,
}

impl Schedule {
    pub(crate) fn new(cron: &str, zone: TimeZone) -> Result<Self, String> {
        // As in Vixie cron, `30 2,14 * * *` is two times of day, which are neither lost nor
        // doubled.
        let parser = CronParser::builder()
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .year(Year::Disallowed)
            .build();
        let schedule = Self { cron: parser.parse(cron).map_err(|it| it.to_string())?, zone };
        match schedule.next_after(Timestamp::UNIX_EPOCH) {
            Some(_) => Ok(schedule),
            None => Err("no such day ever comes".into()),
        }
    }

    /// From the data built into the binary, so that every node has the same rules.
    pub(crate) fn zone(name: &str) -> Option<TimeZone> {
        TimeZoneDatabase::bundled().get(name).ok()
    }

    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let second =
            Timestamp::from_second(time.as_second()).ok()?.to_zoned_datetime(self.zone.clone());
        Some(self.cron.find_next_occurrence(&second, false).ok()?.timestamp())
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.cron.as_str(), self.zone.iana_name().unwrap_or("UTC"))
    }
}
