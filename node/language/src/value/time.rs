//! Durations as text. A day is 24 hours, and whatever is written can be read back.

use jiff::{SignedDuration, Span, SpanRelativeTo};

use super::shorten;

const NANOSECONDS_PER_SECOND: u128 = 1_000_000_000;

/// From the first timestamp to the last: about 20,000 years.
const SECONDS_MAX: u128 = 631_107_417_600;

/// Reads `500ms`, `1.5s`, `1h30m`, `7d`, `-1s` or ISO 8601.
pub fn parse_duration(text: &str) -> Result<SignedDuration, String> {
    let refuse = |advice: &str| format!("{:?} is not a duration; {advice}", shorten(text, 40));
    let span = match text.trim() {
        "0" => Span::new(),
        text => text.parse().map_err(|_| {
            refuse("write it like 500ms, 30s, 1h30m, 7d or PT1H30M, with the largest unit first")
        })?,
    };
    if span.get_years() != 0 || span.get_months() != 0 {
        return Err(refuse("months and years vary in length, so write days, such as 30d"));
    }
    span.to_duration(SpanRelativeTo::days_are_24_hours())
        .ok()
        .and_then(|duration| duration_from_nanoseconds(duration.as_nanos()))
        .ok_or_else(|| refuse("the longest is about 20,000 years"))
}

/// As a person would write it: `1h30m`, `7d`, `500ms`.
pub fn format_duration(duration: SignedDuration) -> String {
    let total = duration.as_secs().unsigned_abs();
    let nanoseconds = duration.subsec_nanos().unsigned_abs();
    let mut text = String::from(if duration.is_negative() { "-" } else { "" });
    if total == 0 && nanoseconds > 0 && nanoseconds.is_multiple_of(1_000_000) {
        return format!("{text}{}ms", nanoseconds / 1_000_000);
    }
    for (count, unit) in [(total / 86_400, 'd'), (total / 3600 % 24, 'h'), (total / 60 % 60, 'm')] {
        if count > 0 {
            text += &format!("{count}{unit}");
        }
    }
    if total < 60 || !total.is_multiple_of(60) || nanoseconds > 0 {
        text += &seconds(total % 60, nanoseconds);
    }
    text
}

/// As CEL and protobuf's JSON write it, for other programs to read: `5400s`, `0.5s`.
pub(super) fn format_seconds(duration: SignedDuration) -> String {
    let sign = if duration.is_negative() { "-" } else { "" };
    let duration = duration.unsigned_abs();
    format!("{sign}{}", seconds(duration.as_secs(), duration.subsec_nanos()))
}

fn seconds(whole: u64, nanoseconds: u32) -> String {
    let fraction = format!(".{nanoseconds:09}");
    format!("{whole}{}s", fraction.trim_end_matches(['0', '.']))
}

pub(crate) fn duration_from_nanoseconds(nanoseconds: i128) -> Option<SignedDuration> {
    (nanoseconds.unsigned_abs() <= SECONDS_MAX * NANOSECONDS_PER_SECOND)
        .then(|| SignedDuration::from_nanos_i128(nanoseconds))
}
