//! XSD's durations, such as `P1Y2M3DT4H5M6.5S`.

use std::fmt;

pub(super) const SECOND: i128 = 1_000_000_000;
pub(super) const MINUTE: i128 = 60 * SECOND;
pub(super) const HOUR: i128 = 60 * MINUTE;
pub(super) const DAY: i128 = 24 * HOUR;

/// Its two parts never have opposite signs.
#[derive(Clone, Copy, Default)]
pub(super) struct Duration {
    pub(super) months: i128,
    pub(super) nanoseconds: i128,
}

impl Duration {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
        let text = text.strip_prefix('P').filter(|it| !it.is_empty() && !it.ends_with('T'))?;
        let (mut date, mut time) = text.split_once('T').unwrap_or((text, ""));
        let months = field(&mut date, 'Y')? * 12 + field(&mut date, 'M')?;
        let whole = field(&mut date, 'D')? * DAY
            + field(&mut time, 'H')? * HOUR
            + field(&mut time, 'M')? * MINUTE;
        let seconds = if time.is_empty() { 0 } else { parse_seconds(time.strip_suffix('S')?)? };
        date.is_empty()
            .then_some(Self { months: sign * months, nanoseconds: sign * (whole + seconds) })
    }

    pub(super) fn of_seconds(seconds: f64) -> Option<Self> {
        let nanoseconds = parse_seconds(&seconds.abs().to_string())? * seconds.signum() as i128;
        Some(Self { months: 0, nanoseconds })
    }

    /// `None` if the sum would have months and days of opposite signs.
    pub(super) fn sum(all: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        let mut sum = Self::default();
        for next in all {
            sum.months = sum.months.checked_add(next?.months)?;
            sum.nanoseconds = sum.nanoseconds.checked_add(next?.nanoseconds)?;
        }
        (sum.months.signum() * sum.nanoseconds.signum() >= 0).then_some(sum)
    }
}

/// Takes the number before `unit` off the start of `text`. It is 0 if there is no such unit.
fn field(text: &mut &str, unit: char) -> Option<i128> {
    let Some((digits, rest)) = text.split_once(unit) else { return Some(0) };
    *text = rest;
    parse_digits(digits)
}

pub(super) fn parse_digits(digits: &str) -> Option<i128> {
    digits.parse::<u64>().ok().filter(|_| !digits.starts_with('+')).map(i128::from)
}

/// In nanoseconds.
pub(super) fn parse_seconds(text: &str) -> Option<i128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_valid =
        text != "." && !text.is_empty() && fraction.bytes().all(|it| it.is_ascii_digit());
    let whole = if whole.is_empty() { 0 } else { parse_digits(whole)? };
    Some(whole * SECOND + parse_digits(&format!("{fraction:0<9.9}")).filter(|_| is_valid)?)
}

/// The point and the digits of the part of a second, if there is any.
pub(super) fn fraction(nanoseconds: i128) -> String {
    format!(".{:09}", nanoseconds % SECOND).trim_end_matches('0').trim_end_matches('.').into()
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (months, all) = (self.months.abs(), self.nanoseconds.abs());
        if months == 0 && all == 0 {
            return f.write_str("P0D");
        }
        f.write_str(if self.months < 0 || self.nanoseconds < 0 { "-P" } else { "P" })?;
        let fields = |f: &mut fmt::Formatter<'_>, fields: &[(i128, char)]| {
            fields
                .iter()
                .filter(|it| it.0 > 0)
                .try_for_each(|(count, unit)| write!(f, "{count}{unit}"))
        };
        fields(f, &[(months / 12, 'Y'), (months % 12, 'M'), (all / DAY, 'D')])?;
        f.write_str(if all % DAY > 0 { "T" } else { "" })?;
        fields(f, &[(all % DAY / HOUR, 'H'), (all % HOUR / MINUTE, 'M')])?;
        match all % MINUTE {
            0 => Ok(()),
            rest => write!(f, "{}{}S", rest / SECOND, fraction(rest)),
        }
    }
}
