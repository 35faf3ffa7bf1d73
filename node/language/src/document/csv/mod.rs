//! CSV: a list of rows, each a map from a column's name to trimmed text.
//!
//! Invariant: a row has a field for every column, and nothing beyond them. Whatever could shift a
//! value into the wrong column is an error.

mod layout;
mod scan;
mod write;

use std::ops::Range;

use self::layout::Layout;
pub(super) use self::write::write;
use super::encoding::Decoded;
use super::output::Splice;
use super::{Dialect, DocumentError, EditPath, Step, WriteError, excerpt};
use crate::{List, Map, Value};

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
    let blank: Map = layout.columns.iter().map(|(name, _)| (name.clone(), Value::Null)).collect();
    let empty = Value::Text("".into(), dialect.mark());
    let rows = layout.rows(text).map(|row| {
        let row = row?;
        let values = layout.columns.iter().map(|(_, place)| match &*row[*place].text {
            "" => empty.clone(),
            text => Value::Text(text.into(), dialect.mark()),
        });
        Ok(blank.with_values(values).into())
    });
    rows.collect::<Result<List, _>>().map(Value::List)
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

pub(super) fn edit(
    decoded: &Decoded,
    dialect: &Dialect,
    path: &EditPath,
    value: &Value,
) -> Result<Splice, WriteError> {
    let [Step::Index(row), Step::Key(column)] = &path.steps()[..] else {
        let message = "a path in CSV is a row and a column, such as `[0].Amount`";
        return Err(WriteError::Document(message.into()));
    };
    let (range, delimiter) =
        locate(decoded.text(), dialect, *row, Some(column)).map_err(WriteError::Document)?;
    let field = write::field(value, dialect, &[delimiter])?;
    decoded.charset.check(&field)?;
    Ok(Splice { range, utf8: field.into() })
}
