//! SQL Server's values.

use jiff::SignedDuration;
use jiff::civil::{DateTime, Time};
use tiberius::numeric::Numeric;
use tiberius::time::{self, DateTime2, DateTimeOffset};
use tiberius::{Column, ColumnData, ColumnType};

use crate::sql::cell::Cell;
use crate::sql::driver::SqlError;

/// Where the days of `date` and `datetime2` start, and those of the older `datetime`.
const YEAR_1: DateTime = DateTime::constant(1, 1, 1, 0, 0, 0, 0);
const YEAR_1900: DateTime = DateTime::constant(1900, 1, 1, 0, 0, 0, 0);
const DIGITS_MAX: usize = 38;
/// The driver reads `money` as a float, which keeps all four decimals below this.
const EXACT_MONEY_MAX: f64 = 1e11;

pub(super) fn bound(cell: &Cell) -> Result<ColumnData<'_>, SqlError> {
    Ok(match cell {
        Cell::Bool(it) => ColumnData::Bit(Some(*it)),
        Cell::Int(it) => ColumnData::I64(Some(*it)),
        _ if let Some(number) = cell.plain_number().and_then(|it| numeric(&it)) => {
            ColumnData::Numeric(Some(number))
        }
        Cell::Bytes(it) => ColumnData::Binary(Some((**it).into())),
        Cell::Instant(utc, offset) => {
            let days = u32::try_from(utc.duration_since(YEAR_1).as_hours() / 24)
                .ok()
                .filter(|_| *utc >= YEAR_1);
            let days =
                days.ok_or_else(|| SqlError::refused(format!("{utc} is before the year 1")))?;
            let ticks = utc.time().duration_since(Time::midnight()).as_nanos() / 100;
            let utc = DateTime2::new(time::Date::new(days), time::Time::new(ticks as u64, 7));
            ColumnData::DateTimeOffset(Some(DateTimeOffset::new(utc, *offset)))
        }
        other => ColumnData::String(Some(other.text())),
    })
}

/// `None` if it has more digits than a `decimal` holds.
fn numeric(plain: &str) -> Option<Numeric> {
    let (whole, fraction) = plain.split_once('.').unwrap_or((plain, ""));
    // The driver counts a zero before the point as a digit.
    let fits = whole.trim_start_matches('-').len() + fraction.len() <= DIGITS_MAX;
    let value = format!("{whole}{fraction}").parse().ok().filter(|_| fits)?;
    Some(Numeric::new_with_scale(value, fraction.len() as u8))
}

pub(super) fn cell(column: &Column, data: &ColumnData<'_>) -> Result<Cell, SqlError> {
    let at = |start: DateTime, days: i64, time: SignedDuration| {
        start.saturating_add(SignedDuration::from_hours(24 * days)).saturating_add(time)
    };
    let of_day = |it: time::Time| {
        SignedDuration::from_nanos((it.increments() * 10_u64.pow(9 - u32::from(it.scale()))) as i64)
    };
    let newer = |it: DateTime2| at(YEAR_1, it.date().days().into(), of_day(it.time()));
    let text = |it: &dyn ToString| Cell::Text(it.to_string());
    let cell = match data {
        ColumnData::U8(it) => it.map(|it| Cell::Int(it.into())),
        ColumnData::I16(it) => it.map(|it| Cell::Int(it.into())),
        ColumnData::I32(it) => it.map(|it| Cell::Int(it.into())),
        ColumnData::I64(it) => it.map(Cell::Int),
        ColumnData::Bit(it) => it.map(Cell::Bool),
        ColumnData::F64(Some(it))
            if matches!(column.column_type(), ColumnType::Money | ColumnType::Money4) =>
        {
            if it.abs() >= EXACT_MONEY_MAX {
                let why = format!(
                    "the column {} has too many digits for money; CAST it AS decimal(19, 4)",
                    column.name()
                );
                return Err(SqlError::refused(why));
            }
            Some(Cell::Number(format!("{it:.4}")))
        }
        ColumnData::F32(it) => it.map(Cell::float),
        ColumnData::F64(it) => it.map(Cell::float),
        ColumnData::Numeric(it) => it.map(|it| {
            let scale = usize::from(it.scale());
            let digits = format!("{:01$}", it.value().unsigned_abs(), scale + 1);
            let (whole, fraction) = digits.split_at(digits.len() - scale);
            let (sign, point) =
                (if it.value() < 0 { "-" } else { "" }, if scale > 0 { "." } else { "" });
            Cell::Number(format!("{sign}{whole}{point}{fraction}"))
        }),
        ColumnData::String(it) => it.as_ref().map(|it| text(it)),
        ColumnData::Guid(it) => it.map(|it| text(&it)),
        ColumnData::Binary(it) => it.as_ref().map(|it| Cell::Bytes(it.to_vec().into())),
        ColumnData::Xml(it) => it.as_ref().map(|it| Cell::Xml(it.to_string())),
        // It counts 300ths of a second, which the server shows as milliseconds.
        ColumnData::DateTime(it) => it.map(|it| {
            let millis = (i64::from(it.seconds_fragments()) * 10 + 1) / 3;
            text(&at(YEAR_1900, it.days().into(), SignedDuration::from_millis(millis)))
        }),
        ColumnData::SmallDateTime(it) => it.map(|it| {
            text(&at(
                YEAR_1900,
                it.days().into(),
                SignedDuration::from_mins(it.seconds_fragments().into()),
            ))
        }),
        ColumnData::Date(it) => {
            it.map(|it| text(&at(YEAR_1, it.days().into(), SignedDuration::ZERO).date()))
        }
        ColumnData::Time(it) => it.map(|it| text(&at(YEAR_1, 0, of_day(it)).time())),
        ColumnData::DateTime2(it) => it.map(|it| text(&newer(it))),
        ColumnData::DateTimeOffset(it) => {
            it.map(|it| Cell::Instant(newer(it.datetime2()), it.offset()))
        }
    };
    Ok(cell.unwrap_or(Cell::Null))
}
