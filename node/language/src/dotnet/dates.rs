//! `Parse`, `ParseExact` and `ToString` for `DateTime`.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};

use super::layout::{Part, parts};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const DAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// The last year that two digits can stand for.
const TWO_DIGIT_YEAR_MAX: i64 = 2029;

/// A `DateTime` counts in ten millionths of a second.
const FRACTION_DIGITS: usize = 7;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Parsed {
    Whole(DateTime),
    /// It has no year, or only a time. .NET takes the rest from its clock.
    Partial,
}

#[derive(Default)]
struct Fields {
    year: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    /// Hours, minutes, seconds and nanoseconds.
    time: [i64; 4],
    is_afternoon: Option<bool>,
    offset_minutes: i64,
}

impl Fields {
    fn finish(self) -> Option<Parsed> {
        let small = |it: i64| i8::try_from(it).ok();
        let [hour, minute, second, nanosecond] = self.time;
        let hour = match self.is_afternoon {
            Some(true) if hour < 12 => hour + 12,
            Some(false) if hour > 12 => return None,
            Some(false) => hour % 12,
            _ => hour,
        };
        let time = Time::new(small(hour)?, small(minute)?, small(second)?, nanosecond as i32);
        let year = i16::try_from(self.year.unwrap_or(2000)).ok().filter(|it| *it > 0)?;
        let date = Date::new(year, small(self.month.unwrap_or(1))?, small(self.day.unwrap_or(1))?);
        let local = date.ok()?.to_datetime(time.ok()?);
        let utc = local.checked_sub(SignedDuration::from_mins(self.offset_minutes)).ok()?;
        Some(if self.year.is_some() { Parsed::Whole(utc) } else { Parsed::Partial })
    }
}

fn year(digits: &str) -> Option<i64> {
    let year: i64 = digits.parse().ok()?;
    Some(if digits.len() > 2 {
        year
    } else {
        TWO_DIGIT_YEAR_MAX - (TWO_DIGIT_YEAR_MAX - year) % 100
    })
}

fn nanoseconds(fraction: &str) -> Option<i64> {
    let ticks: i64 = format!("{fraction:0<FRACTION_DIGITS$.FRACTION_DIGITS$}").parse().ok()?;
    Some(ticks * 100)
}

/// Where a name, or its first three letters, is in `names`.
fn index_of(word: &str, names: &[&str]) -> Option<i64> {
    let is_it = |it: &&str| it.eq_ignore_ascii_case(word) || it[..3].eq_ignore_ascii_case(word);
    names.iter().position(is_it).map(|it| it as i64)
}

struct Reader<'a>(&'a str);

impl<'a> Reader<'a> {
    fn run(&mut self, length_max: usize, test: fn(&u8) -> bool) -> &'a str {
        let length = self.0.bytes().take(length_max).take_while(test).count();
        let run;
        (run, self.0) = self.0.split_at(length);
        run
    }

    fn digits(&mut self, least: usize, most: usize) -> Option<&'a str> {
        Some(self.run(most, u8::is_ascii_digit)).filter(|it| it.len() >= least)
    }

    fn number(&mut self, least: usize, most: usize) -> Option<i64> {
        self.digits(least, most)?.parse().ok()
    }

    fn take(&mut self, character: char) -> bool {
        self.0.strip_prefix(character).map(|rest| self.0 = rest).is_some()
    }

    /// Such as `+01:00`, `-0500` or `Z`, in minutes.
    fn offset(&mut self) -> Option<i64> {
        if self.take('Z') {
            return Some(0);
        }
        let sign = if self.take('-') { -1 } else { self.take('+').then_some(1)? };
        let hours = self.number(1, 2).filter(|it| *it <= 14)?;
        self.take(':');
        Some(sign * (hours * 60 + self.number(2, 2).unwrap_or(0)))
    }
}

/// `DateTime.Parse`. A time with an offset is converted to UTC.
pub(crate) fn parse(text: &str) -> Option<Parsed> {
    let (mut reader, mut fields) = (Reader(text.trim()), Fields::default());
    let (mut numbers, mut has_time) = (Vec::new(), false);
    while let Some(next) = reader.0.chars().next() {
        let has_date = numbers.len() + usize::from(fields.month.is_some()) == 3;
        if next.is_ascii_digit() {
            let digits = reader.digits(1, usize::MAX).filter(|it| it.len() <= 4)?;
            let rest = reader.0.trim_start().to_ascii_uppercase();
            if has_time || !(reader.0.starts_with(':') || rest == "AM" || rest == "PM") {
                numbers.push(digits);
                continue;
            }
            (fields.time[0], has_time) = (digits.parse().ok()?, true);
            for index in [1, 2] {
                fields.time[index] = if reader.take(':') { reader.number(1, 2)? } else { 0 };
            }
            if reader.take('.') {
                fields.time[3] = nanoseconds(reader.digits(1, usize::MAX)?)?;
            }
        } else if next.is_ascii_alphabetic() {
            match &*reader.run(usize::MAX, u8::is_ascii_alphabetic).to_ascii_uppercase() {
                "T" if has_date && !has_time && reader.0.contains(':') => {}
                "Z" | "GMT" if has_date || has_time => {}
                half @ ("AM" | "PM") if has_time => fields.is_afternoon = Some(half == "PM"),
                day if index_of(day, &DAYS).is_some() => {}
                month if fields.month.is_none() => {
                    fields.month = Some(index_of(month, &MONTHS)? + 1)
                }
                _ => return None,
            }
        } else if matches!(next, '+' | '-') && (has_date || has_time && numbers.is_empty()) {
            fields.offset_minutes = reader.offset()?;
        } else if !(matches!(next, '/' | '-' | '.' | ',' | ' ' | '\t') && reader.take(next)) {
            return None;
        }
    }
    let is_year = |digits: &str| digits.len() > 2;
    let (y, m, d) = match (fields.month, &numbers[..]) {
        (None, [y, m, d]) if is_year(y) => (Some(y), Some(m), Some(d)),
        (None, [m, d, y]) => (Some(y), Some(m), Some(d)),
        (None, [y, m] | [m, y]) if is_year(y) => (Some(y), Some(m), None),
        (None, [m, d]) => (None, Some(m), Some(d)),
        (None, []) if has_time => (None, None, None),
        (Some(_), [y, d]) if is_year(y) => (Some(y), None, Some(d)),
        (Some(_), [d, y]) => (Some(y), None, Some(d)),
        (Some(_), [y]) if is_year(y) => (Some(y), None, None),
        (Some(_), [d]) => (None, None, Some(d)),
        _ => return None,
    };
    fields.year = y.and_then(|it| year(it));
    fields.month = fields.month.or(m.and_then(|it| it.parse().ok()));
    fields.day = d.and_then(|it| it.parse().ok());
    fields.finish()
}

/// `DateTime.ParseExact`. It fails only if the format is wrong.
pub(crate) fn parse_exact(text: &str, format: &str) -> Result<Option<Parsed>, String> {
    let (mut reader, mut fields) = (Reader(text), Fields::default());
    let read = |part: &Part| {
        let (letter, count) = match *part {
            Part::Literal(character) => return reader.take(character).then_some(()),
            Part::Field(letter, count) => (letter, count),
        };
        let name_length = if count == 3 { 3 } else { usize::MAX };
        match (letter, count) {
            ('y', _) => fields.year = Some(year(reader.digits(count, count.max(2))?)?),
            ('M', ..3) => fields.month = Some(reader.number(count, 2)?),
            ('M', _) => {
                let name = reader.run(name_length, u8::is_ascii_alphabetic);
                fields.month = Some(index_of(name, &MONTHS)? + 1);
            }
            ('d', ..3) => fields.day = Some(reader.number(count, 2)?),
            ('d', _) => _ = index_of(reader.run(name_length, u8::is_ascii_alphabetic), &DAYS)?,
            ('H', _) => fields.time[0] = reader.number(count.min(2), 2)?,
            ('h', _) => {
                fields.time[0] = reader.number(count.min(2), 2).filter(|it| *it <= 12)?;
                fields.is_afternoon.get_or_insert(false);
            }
            ('m', _) => fields.time[1] = reader.number(count.min(2), 2)?,
            ('s', _) => fields.time[2] = reader.number(count.min(2), 2)?,
            ('f', _) => fields.time[3] = nanoseconds(reader.digits(count, count)?)?,
            ('F', _) => fields.time[3] = nanoseconds(reader.digits(0, count)?)?,
            ('t', _) => match &*reader.run(count, u8::is_ascii_alphabetic).to_ascii_uppercase() {
                "A" | "AM" => fields.is_afternoon = Some(false),
                "P" | "PM" => fields.is_afternoon = Some(true),
                _ => return None,
            },
            ('K', _) => fields.offset_minutes = reader.offset().unwrap_or(0),
            ('z', _) => fields.offset_minutes = reader.offset()?,
            _ => return None,
        }
        Some(())
    };
    let is_read = parts(format)?.iter().try_for_each(read).is_some() && reader.0.is_empty();
    Ok(fields.finish().filter(|_| is_read))
}

/// `ToString(format)`.
pub(crate) fn format(time: DateTime, format: &str) -> Result<String, String> {
    let mut text = String::new();
    for part in parts(format)? {
        let (letter, count) = match part {
            Part::Literal(character) => {
                text.push(character);
                continue;
            }
            Part::Field(letter, count) => (letter, count),
        };
        let two = |number: i8| format!("{number:0width$}", width = count.min(2));
        let name = |name: &str| name[..if count == 3 { 3 } else { name.len() }].to_owned();
        let fraction = format!("{:09}", time.subsec_nanosecond());
        let fraction = &fraction[..count.min(FRACTION_DIGITS)];
        let field = match (letter, count) {
            ('y', ..3) => two((time.year() % 100) as i8),
            ('y', _) => format!("{:0count$}", time.year()),
            ('M', ..3) => two(time.month()),
            ('M', _) => name(MONTHS[time.month() as usize - 1]),
            ('d', ..3) => two(time.day()),
            ('d', _) => name(DAYS[time.weekday().to_sunday_zero_offset() as usize]),
            ('H', _) => two(time.hour()),
            ('h', _) => two((time.hour() + 11) % 12 + 1),
            ('m', _) => two(time.minute()),
            ('s', _) => two(time.second()),
            ('f', _) => fraction.into(),
            ('F', _) => fraction.trim_end_matches('0').into(),
            ('t', _) => (if time.hour() < 12 { "AM" } else { "PM" })[..count.min(2)].into(),
            ('z', ..3) => format!("+{}", two(0)),
            ('z', _) => "+00:00".into(),
            ('K', _) => "Z".into(),
            _ => "A.D.".into(),
        };
        // With no fraction, its point goes too.
        if field.is_empty() && text.ends_with('.') {
            text.pop();
        }
        text += &field;
    }
    Ok(text)
}

/// `TimeSpan.ToString()`.
pub(crate) fn format_span(span: SignedDuration) -> String {
    let (sign, length) = (if span.is_negative() { "-" } else { "" }, span.unsigned_abs());
    let (seconds, ticks) = (length.as_secs(), length.subsec_nanos() / 100);
    let days =
        Some(seconds / 86_400).filter(|it| *it > 0).map(|it| format!("{it}.")).unwrap_or_default();
    let fraction = if ticks > 0 { format!(".{ticks:07}") } else { String::new() };
    format!(
        "{sign}{days}{:02}:{:02}:{:02}{fraction}",
        seconds / 3600 % 24,
        seconds / 60 % 60,
        seconds % 60
    )
}
