//! Implicit conversions.

use std::sync::Arc;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};

use super::time::{format_seconds, parse_duration};
use super::{Decimal, List, OffsetDateTime, Value};
use crate::document::to_json;
use crate::{EvalError, Limits};

impl Value {
    /// A selection as the text of its one node, or null if that is nil; anything else as it is.
    pub fn single(&self) -> Result<Value, EvalError> {
        match self {
            Self::Nodes(nodes) => Ok(nodes.value()?.0),
            _ => Ok(self.clone()),
        }
    }

    /// What `${…}` gives inside a longer string.
    pub fn to_text(&self) -> Result<Arc<str>, EvalError> {
        self.to_text_within(&Limits { nesting: Limits::NESTING_MAX, ..Limits::default() })
    }

    pub(crate) fn to_text_within(&self, limits: &Limits) -> Result<Arc<str>, EvalError> {
        Ok(match self {
            Self::Null => "null".into(),
            Self::Bool(bool) => bool.to_string().into(),
            Self::Int(int) | Self::DocumentInt(int) => int.to_string().into(),
            Self::Decimal(decimal) => decimal.as_str().into(),
            Self::String(text) | Self::Text(text, _) => text.shared().clone(),
            Self::Bytes(bytes) => str::from_utf8(bytes)
                .map_err(|_| self.mismatch("UTF-8 text; base64.encode() can write any bytes"))?
                .into(),
            Self::Timestamp(timestamp) => timestamp.to_string().into(),
            Self::Duration(duration) => format_seconds(*duration).into(),
            Self::List(_) | Self::Map(_) => to_json(self, limits)?.into(),
            Self::Nodes(_) => self.single()?.to_text_within(limits)?,
            Self::Message(message) => format!("{} {}", message.type_name(), message.id()).into(),
        })
    }

    /// A bool, or XML text that spells one.
    pub(crate) fn to_bool(&self) -> Result<bool, EvalError> {
        match self {
            Self::Bool(bool) => Ok(*bool),
            Self::Text(text, _) if &**text == "1" || text.eq_ignore_ascii_case("true") => Ok(true),
            Self::Text(text, _) if &**text == "0" || text.eq_ignore_ascii_case("false") => {
                Ok(false)
            }
            Self::Nodes(_) => self.single()?.to_bool(),
            _ => Err(self.mismatch("true or false")),
        }
    }

    /// A duration, or a string that spells one.
    pub fn to_duration(&self) -> Result<SignedDuration, EvalError> {
        match self {
            Self::Duration(duration) => Ok(*duration),
            Self::String(text) | Self::Text(text, _) => {
                parse_duration(text).map_err(EvalError::new)
            }
            Self::Nodes(_) => self.single()?.to_duration(),
            _ => Err(self.mismatch("a duration, such as '30s', '1h30m' or '7d'")),
        }
    }

    /// A timestamp, or a string that spells one.
    pub(crate) fn to_timestamp(&self) -> Result<OffsetDateTime, EvalError> {
        match self {
            Self::Timestamp(timestamp) => Ok(*timestamp),
            Self::String(text) | Self::Text(text, _) => text.parse().map_err(EvalError::new),
            Self::Nodes(_) => self.single()?.to_timestamp(),
            _ => Err(self.mismatch("a timestamp, such as '2025-01-31T09:30:00Z'")),
        }
    }

    /// A timestamp to wait for. Any time on 9999-12-31 means never.
    pub fn to_deadline(&self) -> Result<Timestamp, EvalError> {
        let time = self.to_timestamp()?;
        Ok(if time.local.date() == Date::MAX { Timestamp::MAX } else { time.nearest_timestamp() })
    }

    /// A number, or XML text that spells one.
    pub fn to_decimal(&self) -> Result<Decimal, EvalError> {
        match self {
            Self::Int(int) | Self::DocumentInt(int) => Ok((*int).into()),
            Self::Decimal(decimal) => Ok(decimal.clone()),
            Self::Text(text, mark) => mark.parse(text),
            Self::Nodes(_) => self.single()?.to_decimal(),
            Self::String(_) => Err(self.mismatch("a number; convert it with decimal() or int()")),
            _ => Err(self.mismatch("a number")),
        }
    }

    /// As [`Self::to_decimal`], but an int where it is written as one.
    pub(crate) fn to_number(&self) -> Result<Value, EvalError> {
        match self {
            Self::Int(_) | Self::DocumentInt(_) => Ok(self.clone()),
            Self::Text(text, mark)
                if let Some(Ok(int)) = mark.with_point(text).map(|it| it.parse()) =>
            {
                Ok(Self::DocumentInt(int))
            }
            _ => self.to_decimal().map(Self::Decimal),
        }
    }

    /// A number with no fraction, as an index or a count.
    pub fn to_int(&self) -> Result<i64, EvalError> {
        match self {
            Self::Int(int) | Self::DocumentInt(int) => Ok(*int),
            _ => self.to_decimal()?.to_i64().ok_or_else(|| self.mismatch("a 64-bit whole number")),
        }
    }

    /// An HTTP status from 200 to 599.
    pub fn to_status(&self) -> Result<u16, EvalError> {
        let status = self.to_text()?.parse().ok().filter(|status| (200..600).contains(status));
        status.ok_or_else(|| self.mismatch("an HTTP status from 200 to 599"))
    }

    /// A list, or a selection's nodes one by one.
    pub fn items(&self) -> Result<List, EvalError> {
        match self {
            Self::List(list) => Ok(list.clone()),
            Self::Nodes(nodes) => {
                Ok((0..nodes.len()).filter_map(|index| nodes.get(index)).map(Self::Nodes).collect())
            }
            Self::Map(_) => Err(self.mismatch("a list; use its keys() or values()")),
            _ => Err(self.mismatch("a list")),
        }
    }

    /// One of the [items](Self::items), without making the others.
    pub fn item(&self, index: usize) -> Option<Value> {
        match self {
            Self::List(list) => list.get(index).cloned(),
            Self::Nodes(nodes) => nodes.get(index).map(Self::Nodes),
            _ => None,
        }
    }

    /// The error for finding this value where `expected` belongs.
    pub(crate) fn mismatch(&self, expected: &str) -> EvalError {
        EvalError::new(format!("{} is not {expected}", self.describe()))
            .absent_if(matches!(self, Self::Null))
    }
}
