//! A value on its way to or from a database. None passes through a float that it did not come as.

use std::borrow::Cow;
use std::fmt::Debug;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use fermata_language::{Decimal, Limits, Value, envelope};
use jiff::civil::DateTime;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cell {
    Null,
    Bool(bool),
    Int(i64),
    /// As JSON writes a number.
    Number(String),
    /// Also a date or a time with no zone, as ISO 8601 writes it.
    Text(String),
    Bytes(Bytes),
    /// A time in UTC, and the offset in minutes at which it is shown.
    Instant(DateTime, i16),
    Json(String),
    Xml(String),
    List(Vec<Cell>),
}

pub(super) struct Row {
    pub(super) columns: Arc<[String]>,
    pub(super) cells: Vec<Cell>,
}

impl Cell {
    pub(super) fn float(float: impl Debug) -> Self {
        let text = format!("{float:?}");
        if text.ends_with(|it: char| it.is_ascii_digit()) {
            Self::Number(text)
        } else {
            Self::Text(text.replace("inf", "INF"))
        }
    }

    /// The value of a parameter.
    pub(super) fn of(value: &Value, limits: &Limits) -> Result<Self, String> {
        if let Some(markup) = envelope::markup(value, limits) {
            return markup.map(Self::Xml);
        }
        let text =
            |value: &Value| value.to_text().map(|it| it.to_string()).map_err(|it| it.to_string());
        Ok(match value.single().map_err(|it| it.to_string())? {
            Value::Null => Self::Null,
            Value::Bool(it) => Self::Bool(it),
            Value::Int(it) | Value::DocumentInt(it) => Self::Int(it),
            Value::Decimal(it) => Self::Number(it.as_str().into()),
            Value::Bytes(it) => Self::Bytes(it),
            Value::Timestamp(it) => {
                let utc = UNIX_EPOCH.checked_add(it.since_epoch()).map_err(|it| it.to_string())?;
                Self::Instant(utc, (it.offset().seconds() / 60) as i16)
            }
            Value::Message(it) => {
                Self::of(&it.body().value().map_err(|it| it.to_string())?, limits)?
            }
            structure @ (Value::List(_) | Value::Map(_)) => Self::Json(text(&structure)?),
            other => Self::Text(text(&other)?),
        })
    }

    /// As XML Schema writes it. Null is empty.
    pub(super) fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Null => "".into(),
            Self::Bool(it) => it.to_string().into(),
            Self::Int(it) => it.to_string().into(),
            Self::Number(it) | Self::Text(it) | Self::Json(it) | Self::Xml(it) => it.into(),
            Self::Bytes(it) => BASE64_STANDARD.encode(it).into(),
            Self::Instant(utc, offset) => {
                let local = utc.checked_add(jiff::SignedDuration::from_mins((*offset).into()));
                let (sign, minutes) = (if *offset < 0 { '-' } else { '+' }, offset.abs());
                match local.ok().filter(|_| *offset != 0) {
                    Some(local) => {
                        format!("{local}{sign}{:02}:{:02}", minutes / 60, minutes % 60).into()
                    }
                    None => format!("{utc}Z").into(),
                }
            }
            Self::List(_) => self.to_json().into(),
        }
    }

    pub(super) fn is_time(&self) -> bool {
        matches!(self, Self::Instant(..))
            || matches!(self, Self::Text(it) if it.contains(':') && it.parse::<DateTime>().is_ok())
    }

    /// A number, unless it is too long to be written with no exponent.
    pub(super) fn plain_number(&self) -> Option<String> {
        let Self::Number(text) = self else { return None };
        let has_exponent = |it: &str| it.contains(['e', 'E']);
        let plain = if has_exponent(text) {
            text.parse::<Decimal>().ok()?.normalized()
        } else {
            text.clone()
        };
        Some(plain).filter(|it| !has_exponent(it))
    }

    pub(super) fn to_json(&self) -> String {
        match self {
            Self::Null => "null".into(),
            Self::Bool(_) | Self::Int(_) | Self::Number(_) | Self::Json(_) => self.text().into(),
            Self::List(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(Self::to_json)).join(","))
            }
            _ => serde_json::Value::from(self.text()).to_string(),
        }
    }
}

pub(super) const UNIX_EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

impl Row {
    /// The column of that name or, failing that, of that name in another letter case.
    pub(super) fn get(&self, name: &str) -> Result<&Cell, String> {
        let exact = self.columns.iter().position(|it| it == name);
        let found = exact.or_else(|| {
            self.columns.iter().position(|it| it.to_lowercase() == name.to_lowercase())
        });
        let missing =
            || format!("the query has no column {name}, only {}", self.columns.join(", "));
        found.map(|at| &self.cells[at]).ok_or_else(missing)
    }
}

/// The names of a result's columns. One with no name is called after its place.
pub(super) fn column_names(
    names: impl Iterator<Item = impl AsRef<str>>,
) -> Result<Arc<[String]>, String> {
    let mut columns = Vec::new();
    for (index, name) in names.enumerate() {
        let name = match name.as_ref() {
            "" | "?column?" => format!("column{}", index + 1),
            name => name.into(),
        };
        if columns.contains(&name) {
            return Err(format!("two columns are named {name}; rename one with AS"));
        }
        columns.push(name);
    }
    Ok(columns.into())
}
