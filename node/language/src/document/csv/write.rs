//! From values to CSV text.
//!
//! Invariant: a value stays one field, and a spreadsheet does not run it unless the type says so.

use std::borrow::Cow;
use std::collections::HashMap;

use indexmap::IndexSet;

use super::layout::{DELIMITERS, fold};
use super::scan::COLUMNS_MAX;
use crate::document::output::{Output, text_of};
use crate::document::{Dialect, WriteError, excerpt};
use crate::{DecimalMark, Limits, List, Name, NodeItems, Nodes, Value};

pub(in crate::document) fn write(
    value: &Value,
    dialect: &Dialect,
    limits: &Limits,
) -> Result<String, WriteError> {
    let mut columns = Columns::new(dialect);
    let rows = rows(value)?.iter().map(|row| columns.place(row)).collect::<Result<Vec<_>, _>>()?;
    let (mut out, delimiter) = (Output::new(limits.message_bytes), dialect.usual_delimiter());
    let mut line = |values: &[Value], quoted: &[u8]| {
        for (index, value) in values.iter().enumerate() {
            out.push(&[delimiter][..index.min(1)])?;
            out.push(field(value, dialect, quoted)?)?;
        }
        out.push("\r\n")
    };
    if dialect.has_header && !columns.names.is_empty() {
        // A reader tells the delimiter from the header.
        let names = Vec::from_iter(columns.names.iter().cloned().map(Value::String));
        line(&names, &[&DELIMITERS[..], &[delimiter]].concat())?;
    }
    for row in rows {
        let mut values = vec![Value::Null; columns.names.len()];
        row.into_iter().for_each(|(place, value)| values[place] = value);
        line(&values, &[delimiter])?;
    }
    Ok(String::from_utf8(out.utf8).expect("only text is written"))
}

/// A message or one element as maps and lists, and anything else as it is.
fn content(value: &Value) -> Result<Value, WriteError> {
    Ok(match value {
        Value::Message(message) => message.body().content()?,
        Value::Nodes(Nodes { items: NodeItems::Elements { body, ordinals }, .. })
            if let [only] = **ordinals =>
        {
            body.document()?.xml()?.structure(only)
        }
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

/// The type's columns, and then the other keys of the rows as they are met.
struct Columns<'a> {
    dialect: &'a Dialect,
    names: IndexSet<Name>,
    listed: HashMap<String, usize>,
}

impl<'a> Columns<'a> {
    fn new(dialect: &'a Dialect) -> Self {
        let listed = dialect.columns.iter().map(|name| fold(name)).zip(0..).collect();
        Self { dialect, names: dialect.columns.iter().cloned().collect(), listed }
    }

    /// Each value of a row, with its column.
    fn place(&mut self, row: &Value) -> Result<Vec<(usize, Value)>, WriteError> {
        match content(row)? {
            Value::Map(row) => {
                row.iter().map(|(key, value)| Ok((self.of(key)?, value.clone()))).collect()
            }
            Value::List(row) if row.len() == self.listed.len() => {
                Ok(row.iter().cloned().enumerate().collect())
            }
            other => Err(WriteError::Document(format!(
                "a row is a map, or a list with a value for each of the type's {} `columns`, and \
                 not the {} {}",
                self.listed.len(),
                other.type_name(),
                other.preview(60)
            ))),
        }
    }

    fn of(&mut self, key: &Name) -> Result<usize, WriteError> {
        let known = self.names.get_index_of(key);
        let message = match known.or_else(|| self.listed.get(&fold(key)).copied()) {
            Some(place) => return Ok(place),
            None if !self.dialect.has_header => {
                format!("the type has no column {:?}, and no header to add it to", excerpt(key))
            }
            None if self.names.len() == COLUMNS_MAX => {
                format!("the rows have more columns than the limit of {COLUMNS_MAX}")
            }
            None => return Ok(self.names.insert_full(key.clone()).0),
        };
        Err(WriteError::Document(message))
    }
}

/// One field, in quotes if it holds one of `delimiters` or would not read back without them.
pub(super) fn field(
    value: &Value,
    dialect: &Dialect,
    delimiters: &[u8],
) -> Result<String, WriteError> {
    let single = if let Value::Nodes(_) = value { value.single()? } else { value.clone() };
    let text = match (&single, dialect.mark()) {
        (Value::Text(text, DecimalMark::Point), DecimalMark::Comma)
            if text.parse::<crate::Decimal>().is_ok() =>
        {
            text.replace('.', ",").into()
        }
        (Value::Decimal(number), DecimalMark::Comma) => number.as_str().replace('.', ",").into(),
        (Value::Text(text, DecimalMark::Comma), DecimalMark::Comma) => text.clone(),
        _ => text_of(value)?,
    };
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

/// Whether a spreadsheet would run it. A number with a sign is none.
fn is_formula(text: &str) -> bool {
    let is_number = |rest: &str| rest.replace([',', '.'], "").parse::<crate::Decimal>().is_ok();
    let start = text.trim_start();
    text.starts_with(['\t', '\r'])
        || start.starts_with(['=', '@'])
        || start.strip_prefix(['+', '-']).is_some_and(|rest| !rest.is_empty() && !is_number(rest))
}
