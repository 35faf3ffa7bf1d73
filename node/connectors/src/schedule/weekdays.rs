//! Weekdays that are written as numbers. Cron counts from Sunday as 0, and Quartz from Sunday as 1.

use super::fields::WEEKDAYS;

/// What a weekday field says to each of the two, written with names.
pub(super) struct Readings {
    pub(super) quartz: String,
    pub(super) cron: String,
}

/// The two readings of `weekday`, if it has numbers and the expression is in Quartz's style: with
/// a `?`, which Quartz requires, or with its `#` or `L` in the weekday.
pub(super) fn readings(day: &str, weekday: &str) -> Option<Readings> {
    let is_like_quartz = day.contains('?') || weekday.contains(['?', '#', 'L']);
    if !is_like_quartz || weekday == "1-7" {
        return None;
    }
    // A 0 is no day to Quartz.
    let quartz = with_names(weekday, |number| number.checked_sub(1))?;
    let cron = with_names(weekday, |number| Some(number % 7))?;
    (quartz != cron).then_some(Readings { quartz, cron })
}

fn with_names(field: &str, days_after_sunday: fn(usize) -> Option<usize>) -> Option<String> {
    let name = |day: &str| match day.parse() {
        Ok(number) => WEEKDAYS.get(days_after_sunday(number)?).map(|name| name.to_string()),
        Err(_) => Some(day.to_owned()),
    };
    let item = |item: &str| {
        let (range, rest) = item.split_at(item.find(['/', '#', 'L']).unwrap_or(item.len()));
        let days: Option<Vec<_>> = range.split('-').map(name).collect();
        Some(days?.join("-") + if rest == "L" { "#L" } else { rest })
    };
    Some(field.split(',').map(item).collect::<Option<Vec<_>>>()?.join(","))
}
