//! Single values as text.

use jiff::Timestamp;

/// `text` with escapes for whatever would move a terminal's cursor or reorder its line.
pub(crate) fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            printable.extend(character.escape_default());
        } else {
            printable.push(character);
        }
    }
    printable
}

/// Protobuf writes an absent string as an empty one, and JSON as null.
pub(crate) fn non_empty(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

/// `waiting` for protobuf's `INSTANCE_STATE_WAITING`.
pub(crate) fn state_name(protobuf_name: &str) -> String {
    protobuf_name.split_once("_STATE_").map_or(protobuf_name, |(_, name)| name).to_lowercase()
}

/// `1 file`, `2 files`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// For programs: RFC 3339 in UTC, with a fixed width so that the text sorts as the time does.
pub(crate) fn rfc3339(time: Option<prost_types::Timestamp>) -> Option<String> {
    timestamp(time).map(|time| format!("{time:.3}"))
}

/// For people: the same to the second, or nothing.
pub(crate) fn clock_time(time: Option<prost_types::Timestamp>) -> String {
    timestamp(time).map(|time| format!("{time:.0}")).unwrap_or_default()
}

fn timestamp(time: Option<prost_types::Timestamp>) -> Option<Timestamp> {
    time.and_then(|time| Timestamp::new(time.seconds, time.nanos).ok())
}
