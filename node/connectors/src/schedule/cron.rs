//! When a `schedule` port is due.

use std::fmt;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};
use fermata_language::Schedule;
use jiff::Timestamp;
use jiff::tz::{TimeZone, TimeZoneDatabase};

use super::fields::{DAY, FIELDS, WEEKDAY};
use super::weekdays::{self, Readings};

#[derive(Debug)]
pub(super) struct CronSchedule {
    cron: Cron,
    zone: TimeZone,
}

impl CronSchedule {
    pub(super) fn new(cron: &str, zone: TimeZone) -> Result<Self, String> {
        let cron = cron.trim().to_uppercase();
        if cron.starts_with('@') {
            let names = "@yearly, @monthly, @weekly, @daily and @hourly";
            let cron = parser(false).parse(&cron).map_err(|_| format!("the names are {names}"))?;
            return Ok(Self { cron, zone });
        }
        let written = Vec::from_iter(cron.split_whitespace());
        let omitted = match written.len() {
            5 => 1,
            6 => 0,
            7 => {
                return Err(
                    "it has 7 fields; leave out the year, and write weekdays as names".into()
                );
            }
            count => return Err(format!("it has {count} fields, and needs 5 or 6")),
        };
        let fields = written.iter().zip(&FIELDS[omitted..]);
        let rewritten = Vec::from_iter(fields.map(|(text, field)| field.rewrite(text)));
        // As in Vixie cron, a day must fit both fields if either starts with `*`, as `*/2` does.
        // Otherwise one of them is enough.
        let needs_both =
            [DAY, WEEKDAY].iter().any(|it| written[it - omitted].starts_with(['*', '?']));
        let cron = parser(needs_both).parse(&rewritten.join(" ")).map_err(|_| {
            // The parser does not say which field it refuses, so it is given one at a time.
            let is_refused = |index: &usize| {
                let mut alone = vec!["*"; written.len()];
                alone[*index] = &rewritten[*index];
                parser(false).parse(&alone.join(" ")).is_err()
            };
            let index = (0..written.len()).find(is_refused).unwrap_or_default();
            FIELDS[index + omitted].refusal(written[index])
        })?;
        Ok(Self { cron, zone })
    }

    /// What the weekday of a valid expression means to Quartz and to cron, if they differ and the
    /// author may have had either in mind.
    pub(super) fn ambiguous_weekday(cron: &str) -> Option<Readings> {
        match Vec::from_iter(cron.to_uppercase().split_whitespace())[..] {
            [.., day, _month, weekday] => weekdays::readings(day, weekday.trim_start_matches('+')),
            _ => None,
        }
    }

    /// From the data built into the binary, so that every node has the same rules.
    pub(super) fn zone(name: &str) -> Option<TimeZone> {
        TimeZoneDatabase::bundled().get(name).ok()
    }
}

impl Schedule for CronSchedule {
    fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let second =
            Timestamp::from_second(time.as_second()).ok()?.to_zoned_datetime(self.zone.clone());
        Some(self.cron.find_next_occurrence(&second, false).ok()?.timestamp())
    }
}

fn parser(needs_day_and_weekday: bool) -> CronParser {
    // As in Vixie cron, `30 2,14 * * *` is two times of day, which are neither lost nor doubled.
    CronParser::builder()
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .year(Year::Disallowed)
        .dom_and_dow(needs_day_and_weekday)
        .build()
}

impl fmt::Display for CronSchedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.cron.as_str(), self.zone.iana_name().unwrap_or("UTC"))
    }
}
