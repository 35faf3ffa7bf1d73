//! Engine time, which counts whole milliseconds since the Unix epoch.

use jiff::{SignedDuration, Timestamp};

pub(crate) type Millis = i64;

/// Rounds up, so that no wait ends early.
pub(crate) fn at(timestamp: Timestamp) -> Millis {
    timestamp.as_millisecond() + Millis::from(timestamp.subsec_nanosecond() % 1_000_000 > 0)
}

/// `duration` after `start`, rounded up. It saturates at the ends of the calendar.
pub(crate) fn after(start: Millis, duration: SignedDuration) -> Millis {
    let millis = duration.as_millis() + i128::from(duration.subsec_nanos() % 1_000_000 > 0);
    let (min, max) = (Timestamp::MIN.as_millisecond(), Timestamp::MAX.as_millisecond());
    (i128::from(start) + millis).clamp(min.into(), max.into()) as Millis
}

pub(crate) fn timestamp(millis: Millis) -> Timestamp {
    Timestamp::from_millisecond(millis).unwrap_or(Timestamp::MAX)
}
