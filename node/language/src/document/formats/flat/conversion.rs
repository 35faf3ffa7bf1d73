//! Between a field's own spelling of a number or a date, and XML's.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::fmt::temporal::Pieces;
use serde::{Deserialize, Serialize};

use crate::document::excerpt;

/// The last digit of a number that carries its sign, as in COBOL: from 0 to 9.
const POSITIVE: &str = "{ABCDEFGHI";
const NEGATIVE: &str = "}JKLMNOPQR";
/// A year of two digits is no later than this, as in .NET.
const SHORT_YEAR_MAX: i16 = 2049;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Conversion {
    /// Digits, of which the last few follow a point that is not written.
    Number { decimals: u32, sign: Sign },
    /// Both are layouts of `strftime`.
    Time { layout: String, in_xml: String },
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Sign {
    Unsigned,
    /// `-` before a negative number, and nothing before others.
    Minus,
    Leading,
    Trailing,
    Overpunch,
}

impl Conversion {
    /// A date, a time of day or both, whichever `layout` has.
    pub(crate) fn time(layout: &str, in_xml: Option<&str>) -> Result<Self, String> {
        let sample =
            Date::constant(2001, 2, 3).at(4, 5, 6, 0).to_zoned_datetime(jiff::tz::TimeZone::UTC);
        let written = sample.and_then(|it| strtime::format(layout, &it));
        let parts =
            written.and_then(|it| strtime::parse(layout, it)).map_err(|it| it.to_string())?;
        let mut in_xml = String::from(match (parts.to_date().is_ok(), parts.hour().is_some()) {
            _ if let Some(in_xml) = in_xml => in_xml,
            (true, true) => "%FT%T%.f",
            (true, false) => "%F",
            (false, true) => "%T%.f",
            (false, false) => return Err("it has neither a whole date nor a time".into()),
        });
        in_xml += if parts.offset().is_some() { "%:z" } else { "" };
        Ok(Self::Time { layout: layout.into(), in_xml })
    }

    /// `text` has no padding, and is not empty.
    pub(super) fn read(&self, text: &str) -> Result<String, String> {
        match self {
            Self::Number { decimals, sign } => read_number(text, *decimals as usize, *sign),
            Self::Time { .. } if text.bytes().all(|byte| byte == b'0') && self.has_date() => {
                Ok(String::new())
            }
            Self::Time { layout, in_xml } => {
                read_time(text, layout).and_then(|it| it.to_string(in_xml).ok()).ok_or_else(|| {
                    format!(
                        "expected a date or time such as {}, but found {:?}",
                        example(layout),
                        excerpt(text)
                    )
                })
            }
        }
    }

    fn has_date(&self) -> bool {
        matches!(self, Self::Time { in_xml, .. } if in_xml.starts_with("%F"))
    }

    /// `value` is trimmed, and is not empty. A number is filled up to `width` with zeros.
    pub(super) fn write(&self, value: &str, width: usize) -> Result<String, String> {
        match self {
            Self::Number { decimals, sign } => {
                write_number(value, *decimals as usize, *sign, width)
            }
            Self::Time { layout, in_xml } => write_time(value, layout, in_xml),
        }
    }
}

fn read_number(text: &str, decimals: usize, sign: Sign) -> Result<String, String> {
    let last = text.chars().next_back().unwrap_or_default();
    let punched =
        |digits: &str| Some(format!("{}{}", text.strip_suffix(last)?, digits.find(last)?));
    let (is_negative, digits) = match sign {
        Sign::Minus | Sign::Leading => (
            text.starts_with('-'),
            text.strip_prefix(['+', '-']).unwrap_or(text).trim_start().into(),
        ),
        Sign::Trailing => (last == '-', text.strip_suffix(['+', '-']).unwrap_or(text).into()),
        Sign::Overpunch if let Some(digits) = punched(NEGATIVE) => (true, digits),
        Sign::Overpunch if let Some(digits) = punched(POSITIVE) => (false, digits),
        Sign::Overpunch | Sign::Unsigned => (false, String::from(text)),
    };
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        let expected = match sign {
            Sign::Unsigned => "only digits",
            Sign::Minus | Sign::Leading => "digits after any sign",
            Sign::Trailing => "digits before any sign",
            Sign::Overpunch => "digits, of which the last may carry the sign",
        };
        let advice = match sign {
            _ if text.contains(['.', ',']) => {
                "; a field whose point is written needs no `decimals`"
            }
            Sign::Unsigned if text.contains(['+', '-']) => "; give the field a `sign`",
            _ => "",
        };
        return Err(format!("expected {expected}, but found {:?}{advice}", excerpt(text)));
    }
    let digits = digits.trim_start_matches('0');
    let mut number = String::from(if is_negative && !digits.is_empty() { "-" } else { "" });
    number.extend(std::iter::repeat_n('0', (decimals + 1).saturating_sub(digits.len())));
    number += digits;
    if decimals > 0 {
        number.insert(number.len() - decimals, '.');
    }
    Ok(number)
}

fn write_number(value: &str, decimals: usize, sign: Sign, width: usize) -> Result<String, String> {
    let unsigned = value.strip_prefix(['+', '-']).unwrap_or(value);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let quoted = excerpt(value);
    if whole.len() + fraction.len() == 0
        || !whole.bytes().chain(fraction.bytes()).all(|it| it.is_ascii_digit())
    {
        return Err(format!("{quoted:?} is not a number"));
    }
    let fraction = fraction.trim_end_matches('0');
    if fraction.len() > decimals {
        return Err(format!("{quoted} has more decimals than the field's {decimals}; round it"));
    }
    let digits = format!("{whole}{fraction:0<decimals$}");
    let digits = digits.trim_start_matches('0');
    let is_negative = value.starts_with('-') && !digits.is_empty();
    let filled = |room: usize| "0".repeat(room.max(1).saturating_sub(digits.len())) + digits;
    let (mark, beside_mark) = (if is_negative { '-' } else { '+' }, width.saturating_sub(1));
    Ok(match sign {
        Sign::Unsigned if is_negative => {
            return Err(format!("{quoted} is negative, and the field has no `sign`"));
        }
        Sign::Minus if is_negative => format!("-{}", filled(beside_mark)),
        Sign::Unsigned | Sign::Minus => filled(width),
        Sign::Leading => format!("{mark}{}", filled(beside_mark)),
        Sign::Trailing => format!("{}{mark}", filled(beside_mark)),
        Sign::Overpunch => {
            let mut number = filled(width);
            let last = number.pop().and_then(|it| it.to_digit(10)).unwrap_or_default() as usize;
            number + &(if is_negative { NEGATIVE } else { POSITIVE })[last..=last]
        }
    })
}

fn example(layout: &str) -> String {
    let sample =
        Date::constant(2030, 12, 31).at(23, 59, 58, 0).to_zoned_datetime(jiff::tz::TimeZone::UTC);
    sample.and_then(|it| strtime::format(layout, &it)).unwrap_or_default()
}

fn read_time(text: &str, layout: &str) -> Option<BrokenDownTime> {
    let in_utc =
        text.strip_suffix('Z').filter(|_| layout.ends_with("%:z")).map(|it| format!("{it}+00:00"));
    let mut parts = strtime::parse(layout, in_utc.as_deref().unwrap_or(text)).ok()?;
    // With nothing between its numbers, a text that lacks a digit would read as another time.
    let is_run_together = text.bytes().all(|byte| byte.is_ascii_digit());
    if (is_run_together && parts.to_string(layout).ok()? != text)
        || parts.year().is_some_and(|it| it < 1000 && !text.contains(&format!("{it:04}")))
    {
        return None;
    }
    if let Some(year) = parts.year().filter(|it| *it > SHORT_YEAR_MAX && layout.contains("%y")) {
        parts.set_year(Some(year - 100)).ok()?;
    }
    let time = parts.to_time().unwrap_or(Time::MIN);
    let date = match parts.to_date() {
        Err(_) if parts.year().is_some() && parts.day().is_some() => return None,
        // A year that is not written is a leap year, so that any day of a month is one.
        Err(_) => Date::new(
            parts.year().unwrap_or(2000),
            parts.month().unwrap_or(1),
            parts.day().unwrap_or(1),
        )
        .ok()?,
        Ok(date) => date,
    };
    let mut whole = BrokenDownTime::from(DateTime::from_parts(date, time));
    whole.set_offset(parts.offset());
    Some(whole)
}

fn write_time(value: &str, layout: &str, in_xml: &str) -> Result<String, String> {
    let whole = Pieces::parse(value).ok().map(|it| {
        let mut whole = BrokenDownTime::from(it.date().to_datetime(it.time().unwrap_or(Time::MIN)));
        whole.set_offset(it.to_numeric_offset());
        whole
    });
    let parts = whole.filter(|_| in_xml.starts_with("%F")).or_else(|| read_time(value, in_xml));
    // In XML, any date or time may have a zone.
    let parts = parts.or_else(|| read_time(value, &format!("{in_xml}%:z")));
    let written = parts.as_ref().and_then(|it| it.to_string(layout).ok());
    let (parts, written) = parts.zip(written).ok_or_else(|| {
        format!(
            "expected a date or time such as {}, but found {:?}",
            example(in_xml),
            excerpt(value)
        )
    })?;
    if layout.contains("%y")
        && read_time(&written, layout).is_none_or(|it| it.year() != parts.year())
    {
        return Err(format!("the year of {value} cannot be written in two digits"));
    }
    Ok(written)
}

/// A custom format of .NET, such as `yyyyMMdd`, as a layout of `strftime`.
pub(super) fn from_dot_net(format: &str) -> Result<String, String> {
    let (mut layout, mut rest) = (String::new(), format);
    while let Some(first) = rest.chars().next() {
        let mut length = rest.len() - rest.trim_start_matches(first).len();
        layout += &match (first, length) {
            ('y', ..=2) => "%y".into(),
            ('y', _) => "%Y".into(),
            ('M', 3) => "%b".into(),
            ('M', 4..) => "%B".into(),
            ('d', 3) => "%a".into(),
            ('d', 4..) => "%A".into(),
            ('M' | 'd' | 'H' | 'h' | 'm' | 's', _) => {
                let letter =
                    ["m", "d", "H", "I", "M", "S"]["MdHhms".find(first).unwrap_or_default()];
                format!("%{}{letter}", if length == 1 { "-" } else { "" })
            }
            // The point goes with the digits, which may be missing.
            ('.', 1) if rest[1..].starts_with('F') => {
                length = rest.len() - rest[1..].trim_start_matches('F').len();
                "%.f".into()
            }
            ('f' | 'F', _) => format!("%{length}f"),
            ('t', 2) => "%p".into(),
            ('z', 3) | ('K', 1) => "%:z".into(),
            ('t' | 'z' | 'g' | 'K', _) => {
                return Err(format!("\"{}\" is not supported in a date's format", &rest[..length]));
            }
            ('%', _) => String::new(),
            ('\'' | '"' | '\\', _) => {
                let literal = match first {
                    '\\' => &rest[1..rest.ceil_char_boundary(2)],
                    _ => rest[1..].split(first).next().unwrap_or_default(),
                };
                length = rest.len().min(literal.len() + if first == '\\' { 1 } else { 2 });
                literal.replace('%', "%%")
            }
            _ => rest[..length].into(),
        };
        rest = &rest[length..];
    }
    Ok(layout)
}
