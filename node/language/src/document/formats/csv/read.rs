//! From CSV text to rows.

use std::ops::Range;

use super::Dialect;
use super::layout::Layout;
use crate::document::{DocumentError, excerpt};
use crate::{Decimal, DecimalMark, List, Map, Value};

/// Once it is read, a field takes some 80 bytes and a row 160 more, however few they have in the
/// file.
const FIELDS_MAX: usize = 8_000_000;
const ROWS_MAX: usize = 2_000_000;

pub(super) fn read(text: &str, dialect: &Dialect) -> Result<Value, DocumentError> {
    let layout = Layout::find(text, dialect)?;
    // Counting first costs no memory. A shorter text cannot be over either limit.
    let rows_max = ROWS_MAX.min(FIELDS_MAX / layout.columns.len().max(1));
    if text.len() > 2 * ROWS_MAX
        && let Some(Ok(row)) = layout.rows(text).nth(rows_max)
    {
        let message = format!("the limit is {ROWS_MAX} rows, and {FIELDS_MAX} fields in all");
        return Err(DocumentError::after(&text.as_bytes()[..row[0].range.start], message));
    }
    // Between commas, a number has a decimal point unless its column shows otherwise. With any
    // other delimiter, a spreadsheet may have written either mark.
    let assumed = vec![layout.delimiter == b','; layout.columns.len()];
    let mut has_point = assumed.clone();
    let rows = read_rows(text, &layout, dialect.mark, &mut has_point)?;
    if has_point == assumed {
        return Ok(rows);
    }
    drop(rows);
    read_rows(text, &layout, dialect.mark, &mut has_point)
}

/// `has_point` says of each column whether a plain number in it has a decimal point, if the type
/// states no mark. It is cleared for a column that turns out to hold a decimal comma.
fn read_rows(
    text: &str,
    layout: &Layout,
    stated: DecimalMark,
    has_point: &mut [bool],
) -> Result<Value, DocumentError> {
    let blank: Map = layout.columns.iter().map(|(name, _)| (name.clone(), Value::Null)).collect();
    let empty = Value::text("");
    let rows = layout.rows(text).map(|row| {
        let row = row?;
        let columns = layout.columns.iter().zip(&mut *has_point);
        let values = columns.map(|((_, place), has_point)| match &*row[*place].text {
            "" => empty.clone(),
            text => Value::Text(text.into(), mark_of(text, stated, has_point)),
        });
        Ok(blank.with_values(values).into())
    });
    rows.collect::<Result<List, _>>().map(Value::List)
}

/// The decimal mark of one field. It is `Point` whenever that gives the same number as the type's
/// mark, since only such text can be looked up in the index of subscriptions.
fn mark_of(text: &str, stated: DecimalMark, has_point: &mut bool) -> DecimalMark {
    use DecimalMark::{Comma, GroupedPoint, Point, Unstated};
    match stated {
        Comma => Comma,
        _ if Decimal::is_spelt_by(text) => {
            let is_doubtful = stated == Unstated && !*has_point && DecimalMark::is_ambiguous(text);
            if is_doubtful { Unstated } else { Point }
        }
        _ if GroupedPoint.with_point(text).is_some() => stated,
        Unstated if Comma.with_point(text).is_some() => {
            *has_point = false;
            Unstated
        }
        _ => Point,
    }
}

/// Where a row's field is written, or its first if no `column` is given.
pub(super) fn locate(
    text: &str,
    dialect: &Dialect,
    row: usize,
    column: Option<&str>,
) -> Result<(Range<usize>, u8), String> {
    let layout = Layout::find(text, dialect).map_err(|error| error.to_string())?;
    let place = column.map_or(Ok(0), |wanted| {
        let found = layout.columns.iter().find(|(name, _)| **name == *wanted);
        found.map(|it| it.1).ok_or_else(|| format!("there is no column {:?}", excerpt(wanted)))
    })?;
    let fields = layout.rows(text).flatten().nth(row).ok_or(format!("there is no row [{row}]"))?;
    Ok((fields[place].range.clone(), layout.delimiter))
}
