//! Equality, order and membership.
//!
//! Values of different types are unequal, as in CEL, and have no order. Ints and decimals count as
//! one type, and text first converts to the type beside it.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use jiff::SignedDuration;

use super::budget::Budget;
use super::subscripts::map_key;
use super::tree::Comparison;
use super::{EvalError, Outcome};
use crate::value::OffsetDateTime;
use crate::{Decimal, List, MessageId, Value};

pub(super) fn holds(
    comparison: Comparison,
    left: &Value,
    right: &Value,
    budget: &mut Budget,
) -> Outcome<bool> {
    match comparison {
        Comparison::Equal => equal(left, right, Unconvertible::Fault, budget),
        Comparison::NotEqual => equal(left, right, Unconvertible::Fault, budget).map(|it| !it),
        Comparison::Less => order(left, right, budget).map(Ordering::is_lt),
        Comparison::LessOrEqual => order(left, right, budget).map(Ordering::is_le),
        Comparison::Greater => order(left, right, budget).map(Ordering::is_gt),
        Comparison::GreaterOrEqual => order(left, right, budget).map(Ordering::is_ge),
        Comparison::In => match right {
            Value::Map(map) => Ok(map.get(&map_key(left, budget)?).is_some()),
            Value::String(_) | Value::Text(..) => {
                Err(right.mismatch("a list or a map; to look in text, use text.contains(part)"))
            }
            _ => Ok(position(budget.items(right)?.iter(), left, budget)?.is_some()),
        },
    }
}

/// How many of `items` come before the first that equals `wanted`.
pub(super) fn position<'v>(
    items: impl Iterator<Item = &'v Value>,
    wanted: &Value,
    budget: &mut Budget,
) -> Outcome<Option<usize>> {
    let wanted = budget.single(wanted)?;
    for (index, item) in items.enumerate() {
        if equal(&wanted, item, Unconvertible::Unequal, budget)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// The result of comparing a typed value, such as a number, with text that does not convert to its
/// type.
#[derive(Clone, Copy)]
enum Unconvertible {
    /// `Amount != 0` must not quietly hold for `1,5`.
    Fault,
    /// A list may mix types: `Code in [1, 'none']`.
    Unequal,
}

fn equal(
    left: &Value,
    right: &Value,
    unconvertible: Unconvertible,
    budget: &mut Budget,
) -> Outcome<bool> {
    budget.spend(1)?;
    match (left, right) {
        (Value::List(_), Value::List(_) | Value::Nodes(_)) | (Value::Nodes(_), Value::List(_)) => {
            let (left, right) = (budget.items(left)?, budget.items(right)?);
            Ok(left.len() == right.len()
                && all_equal(left.iter().zip(right.iter().map(Some)), budget)?)
        }
        (Value::Map(left), Value::Map(right)) if left.len() == right.len() => {
            budget.scan(left.iter().map(|(key, _)| 8 + key.len()).sum())?;
            all_equal(left.iter().map(|(key, value)| (value, right.get(key))), budget)
        }
        (Value::Message(left), Value::Message(right)) => Ok(left.id() == right.id()),
        // A loop may ask whether the string that it builds is still empty.
        (Value::String(left), Value::String(right)) if left.len() != right.len() => Ok(false),
        (Value::String(_), Value::Null) | (Value::Null, Value::String(_)) => Ok(false),
        _ => {
            let (left, right) = (budget.read(left)?, budget.read(right)?);
            match (
                beside(&left, &right).and_then(|a| Ok((a, beside(&right, &left)?))),
                unconvertible,
            ) {
                (Ok((left, right)), _) => Ok(match (&*left, &*right) {
                    (Value::Null, Value::Null) => true,
                    (left, right) => scalar_order(left, right) == Some(Ordering::Equal),
                }),
                (Err(error), Unconvertible::Fault) => Err(error),
                (Err(error), Unconvertible::Unequal) => budget.tolerate(error).map(|_| false),
            }
        }
    }
}

fn all_equal<'v>(
    pairs: impl Iterator<Item = (&'v Value, Option<&'v Value>)>,
    budget: &mut Budget,
) -> Outcome<bool> {
    for pair in pairs {
        let (left, Some(right)) = pair else { return Ok(false) };
        if !equal(left, right, Unconvertible::Unequal, budget)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn order(left: &Value, right: &Value, budget: &mut Budget) -> Outcome<Ordering> {
    let (left, right) = (budget.read(left)?, budget.read(right)?);
    let (left, right) = match (&*left, &*right) {
        (Value::Text(..), Value::Text(..)) => (numeric(&left)?, numeric(&right)?),
        (Value::Text(..), Value::String(_)) | (Value::String(_), Value::Text(..)) => {
            return order_as_text(&left, &right);
        }
        _ => (beside(&left, &right)?, beside(&right, &left)?),
    };
    scalar_order(&left, &right).ok_or_else(|| unordered(&left, &right))
}

/// Orders a document's text against a string. If both spell numbers, as in `Amount >= '10000'`, the
/// author may have meant a number, so it is an error unless both orders agree.
fn order_as_text(left: &Value, right: &Value) -> Outcome<Ordering> {
    let order = scalar_order(left, right).ok_or_else(|| unordered(left, right))?;
    let number = |value: &Value| match value {
        Value::String(text) => text.parse::<Decimal>().ok(),
        text => text.to_number().and_then(|it| it.to_decimal()).ok(),
    };
    match (number(left), number(right)) {
        (Some(a), Some(b)) if a.cmp(&b) != order => Err(EvalError::new(format!(
            "{} and {} have one order as text, and another as numbers; say which is meant with \
             decimal() or string()",
            left.describe(),
            right.describe()
        ))),
        _ => Ok(order),
    }
}

/// `value`, converted if it is text and `other` has a type that such text converts to.
fn beside<'v>(value: &'v Value, other: &Value) -> Outcome<Cow<'v, Value>> {
    Ok(Cow::Owned(match (value, other) {
        (Value::Text(..), _) if other.is_number() => value.to_number()?,
        (Value::Text(..), Value::Bool(_)) => value.to_bool()?.into(),
        (Value::Text(..) | Value::String(_), Value::Timestamp(_)) => value.to_timestamp()?.into(),
        (Value::Text(..) | Value::String(_), Value::Duration(_)) => value.to_duration()?.into(),
        _ => return Ok(Cow::Borrowed(value)),
    }))
}

/// Converts document text to a number, to order it against other document text. As strings, "9"
/// would come after "10".
fn numeric(text: &Value) -> Outcome<Cow<'static, Value>> {
    text.to_number().map(Cow::Owned).map_err(|_| {
        text.mismatch(
            "a number, and two values from a document are ordered as numbers; say what they are \
             with timestamp() or string()",
        )
    })
}

fn scalar_order(left: &Value, right: &Value) -> Option<Ordering> {
    Some(match (left, right) {
        (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
        (Value::Int(a) | Value::DocumentInt(a), Value::Int(b) | Value::DocumentInt(b)) => a.cmp(b),
        (Value::Int(a) | Value::DocumentInt(a), Value::Decimal(b)) => Decimal::from(*a).cmp(b),
        (Value::Decimal(a), Value::Int(b) | Value::DocumentInt(b)) => a.cmp(&Decimal::from(*b)),
        (Value::Decimal(a), Value::Decimal(b)) => a.cmp(b),
        (Value::String(a) | Value::Text(a, _), Value::String(b) | Value::Text(b, _)) => a.cmp(b),
        (Value::Bytes(a), Value::Bytes(b)) => a.cmp(b),
        (Value::Timestamp(a), Value::Timestamp(b)) => a.cmp(b),
        (Value::Duration(a), Value::Duration(b)) => a.cmp(b),
        _ => return None,
    })
}

fn unordered(left: &Value, right: &Value) -> EvalError {
    let advice = match (left, right) {
        (Value::String(_), other) | (other, Value::String(_)) if other.is_number() => {
            "; convert the string with decimal() or int()"
        }
        _ => "",
    };
    EvalError::new(format!("cannot compare {} with {}{advice}", left.describe(), right.describe()))
        .absent_if(matches!(left, Value::Null) || matches!(right, Value::Null))
}

/// The values converted to one type, so that their order is total.
fn comparable(values: &List, budget: &mut Budget) -> Outcome<Vec<Value>> {
    budget.allocate_items(values.len())?;
    let typed = values.iter().find(|value| !matches!(value, Value::Text(..) | Value::Nodes(_)));
    let convert = |value: &Value| {
        let value = budget.read(value)?;
        let Some(typed) = typed else { return Ok(numeric(&value)?.into_owned()) };
        budget.read(typed)?;
        let value = beside(&value, typed)?;
        scalar_order(&value, typed).ok_or_else(|| unordered(typed, &value))?;
        Ok(value.into_owned())
    };
    values.iter().map(convert).collect()
}

/// The first of the least or greatest of `values`, whichever `wanted` says.
pub(super) fn extreme(
    values: &List,
    wanted: Ordering,
    budget: &mut Budget,
) -> Outcome<Option<Value>> {
    let mut values = comparable(values, budget)?.into_iter();
    let Some(mut best) = values.next() else { return Ok(None) };
    for value in values {
        if order(&value, &best, budget)? == wanted {
            best = value;
        }
    }
    Ok(Some(best))
}

/// `items` in the order of their `keys`; items with equal keys keep their order.
pub(super) fn sorted(items: &List, keys: &List, budget: &mut Budget) -> Outcome<List> {
    let keys = comparable(keys, budget)?;
    pay_for_sorting(keys.len(), keys.iter().map(Value::weight).max().unwrap_or(0), budget)?;
    let mut pairs: Vec<(Value, &Value)> = keys.into_iter().zip(items.iter()).collect();
    pairs.sort_by(|(a, _), (b, _)| scalar_order(a, b).unwrap_or(Ordering::Equal));
    Ok(pairs.into_iter().map(|(_, item)| item.clone()).collect())
}

/// The first of each set of equal items.
pub(super) fn distinct(items: &List, budget: &mut Budget) -> Outcome<List> {
    let (mut seen, mut kept, mut heaviest) = (BTreeSet::new(), Vec::new(), 0);
    let mut identities = Vec::new();
    for item in items.iter() {
        let item = budget.single(item)?;
        heaviest = item.weight().max(heaviest);
        identities.push(Identity::of(&item, budget)?);
    }
    pay_for_sorting(items.len(), heaviest, budget)?;
    for (identity, item) in identities.into_iter().zip(items.iter()) {
        if seen.insert(identity) {
            kept.push(item.clone());
        }
    }
    Ok(kept.into_iter().collect())
}

fn pay_for_sorting(count: usize, heaviest: usize, budget: &mut Budget) -> Outcome<()> {
    let comparisons = count.saturating_mul(count.max(1).ilog2() as usize);
    budget.allocate_items(count)?;
    budget.scan(comparisons.saturating_mul(heaviest.saturating_add(16)))
}

/// What `distinct` tells items apart by. Text does not convert here, or equality would not be
/// transitive: "1" and "01" both equal 1.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    Null,
    Bool(bool),
    Number(Decimal),
    String(Arc<str>),
    Bytes(Bytes),
    Timestamp(OffsetDateTime),
    Duration(SignedDuration),
    List(Vec<Identity>),
    Map(BTreeMap<Arc<str>, Identity>),
    Message(MessageId),
}

impl Identity {
    fn of(value: &Value, budget: &mut Budget) -> Outcome<Self> {
        budget.allocate_items(1)?;
        Ok(match value {
            Value::Null => Self::Null,
            Value::Bool(bool) => Self::Bool(*bool),
            Value::Int(_) | Value::DocumentInt(_) | Value::Decimal(_) => {
                Self::Number(value.to_decimal()?)
            }
            Value::String(_) | Value::Text(..) | Value::Nodes(_) => {
                Self::String(budget.text(value)?)
            }
            Value::Bytes(bytes) => Self::Bytes(bytes.clone()),
            Value::Timestamp(timestamp) => Self::Timestamp(*timestamp),
            Value::Duration(duration) => Self::Duration(*duration),
            Value::List(list) => {
                Self::List(list.iter().map(|it| Self::of(it, budget)).collect::<Result<_, _>>()?)
            }
            Value::Map(map) => Self::Map(
                map.iter()
                    .map(|(key, value)| Ok((key.clone(), Self::of(value, budget)?)))
                    .collect::<Outcome<_>>()?,
            ),
            Value::Message(message) => Self::Message(message.id()),
        })
    }
}
