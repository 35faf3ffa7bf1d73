//! From values to CSV text.
//!
//! Invariant: a value stays one field, and a spreadsheet does not run it unless the type says so.

use std::borrow::Cow;
use std::sync::Arc;

use super::Dialect;
use super::columns::{Columns, Row};
use super::formulas::is_formula;
use super::layout::DELIMITERS;
use crate::document::WriteError;
use crate::document::output::{Output, ambiguous, text_of};
use crate::{Decimal, DecimalMark, Limits, List, Value};

pub(super) fn write(
    value: &Value,
    dialect: &Dialect,
    limits: &Limits,
) -> Result<String, WriteError> {
    let (columns, rows) = table(value, dialect)?;
    let (mut out, delimiter) = (Output::new(limits.message_bytes), dialect.usual_delimiter());
    let mut line = |values: &[Value], quoted: &[u8]| {
        for (index, value) in values.iter().enumerate() {
            out.push(&[delimiter][..index.min(1)])?;
            out.push(field(value, dialect, quoted)?)?;
        }
        out.push("\r\n")
    };
    if dialect.has_header && !columns.names.is_empty() {
        // A reader detects the delimiter from the header, so a name with any possible delimiter is
        // quoted.
        let names = Vec::from_iter(columns.names.iter().cloned().map(Value::from));
        line(&names, &[&DELIMITERS[..], &[delimiter]].concat())?;
    }
    for row in rows {
        let mut values = vec![Value::Null; columns.names.len()];
        row.into_iter().for_each(|(place, value)| values[place] = value);
        line(&values, &[delimiter])?;
    }
    Ok(String::from_utf8(out.utf8).expect("only text is written"))
}

pub(super) fn table<'d>(
    value: &Value,
    dialect: &'d Dialect,
) -> Result<(Columns<'d>, Vec<Row>), WriteError> {
    let mut columns = Columns::new(dialect);
    let rows = rows(value)?
        .iter()
        .map(|row| columns.place(&content(row)?))
        .collect::<Result<Vec<_>, _>>()?;
    columns.check_unlisted(&rows)?;
    Ok((columns, rows))
}

/// A message or one element as maps and lists, and anything else as it is.
fn content(value: &Value) -> Result<Value, WriteError> {
    Ok(match value {
        Value::Message(message) => message.body().content()?,
        _ if let Some((body, only)) = value.as_element() => body.document()?.xml()?.structure(only),
        _ => value.clone(),
    })
}

fn rows(value: &Value) -> Result<List, WriteError> {
    Ok(match content(value)? {
        // As in `<Orders><Order>…` and `{"orders": […]}`.
        Value::Map(map) if map.len() == 1 && Value::Map(map.clone()).depth() > 1 => {
            rows(map.iter().next().expect("it has one entry").1)?
        }
        row @ Value::Map(_) => List::from_iter([row]),
        Value::Text(text, _) if text.is_empty() => List::default(),
        rows => rows.items()?,
    })
}

/// One field, in quotes if it holds one of `delimiters` or would not read back without them.
pub(super) fn field(
    value: &Value,
    dialect: &Dialect,
    delimiters: &[u8],
) -> Result<String, WriteError> {
    let text = spelling(&value.single()?, dialect)?;
    let text: Cow<'_, str> = match dialect.escapes_formulas && is_formula(&text) {
        true => format!("'{text}").into(),
        false => (*text).into(),
    };
    let is_special = |byte| matches!(byte, b'"' | b'\r' | b'\n') || delimiters.contains(&byte);
    Ok(match text.bytes().any(is_special) {
        true => format!("\"{}\"", text.replace('"', "\"\"")),
        false => text.into(),
    })
}

/// A value as text, in which a number has the decimal mark of `dialect`.
fn spelling(value: &Value, dialect: &Dialect) -> Result<Arc<str>, WriteError> {
    use DecimalMark::{Comma, Point, Unstated};
    let with_comma = |number: &str| Ok(number.replace('.', ",").into());
    match (value, dialect.mark) {
        (Value::Text(text, Unstated), _) if DecimalMark::is_ambiguous(text) => {
            // Between commas, `12.000` is taken for a decimal.
            let stays_ambiguous = dialect.mark == Unstated
                && (text.contains(',') || dialect.usual_delimiter() != b',');
            if stays_ambiguous { Ok(text.shared().clone()) } else { Err(ambiguous(text)) }
        }
        (Value::Decimal(number), Comma) => with_comma(number.as_str()),
        (Value::Text(text, Point), Comma) if Decimal::is_spelt_by(text) => with_comma(text),
        (Value::Text(text, mark), _) if *mark == Point || *mark == dialect.mark => {
            Ok(text.shared().clone())
        }
        (Value::Text(text, mark), Comma) => match mark.with_point(text) {
            Some(number) if Comma.with_point(text).as_ref() != Some(&number) => with_comma(&number),
            _ => Ok(text.shared().clone()),
        },
        _ => text_of(value),
    }
}
