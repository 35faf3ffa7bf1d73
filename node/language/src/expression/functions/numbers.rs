//! Totals, extremes and rounding.

use std::cmp::Ordering;

use super::{Call, Function, Outcome, function};
use crate::expression::tree::Arithmetic;
use crate::expression::{arithmetic, compare};
use crate::value::Rounding;
use crate::{Decimal, EvalError, List, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("sum", 1..=usize::MAX, "sum(list)", sum),
    function("min", 1..=usize::MAX, "min(list) or min(a, b)", |it| extreme(it, Ordering::Less)),
    function("max", 1..=usize::MAX, "max(list) or max(a, b)", |it| extreme(it, Ordering::Greater)),
    function("round", 1..=2, "round(x, places)", |call| round(call, Rounding::HalfUp)),
    function("floor", 1..=2, "floor(x)", |call| round(call, Rounding::Floor)),
    function("ceil", 1..=2, "ceil(x)", |call| round(call, Rounding::Ceiling)),
    function("trunc", 1..=2, "trunc(x)", |call| round(call, Rounding::Down)),
    function("abs", 1..=1, "abs(x)", abs),
    function("sign", 1..=1, "sign(x)", |call| {
        Ok(Value::Int(call.single(0)?.to_decimal()?.cmp(&Decimal::from(0)) as i64))
    }),
];

/// The items of a lone argument, or else the arguments themselves.
fn operands(call: &mut Call) -> Outcome<List> {
    match call.arguments {
        [Value::List(_) | Value::Nodes(_)] => call.list(0),
        arguments => Ok(arguments.iter().cloned().collect()),
    }
}

fn sum(call: &mut Call) -> Outcome {
    let operands = operands(call)?;
    let mut total = Value::Int(0);
    let mark = call.budget.mark();
    for (index, operand) in operands.iter().enumerate() {
        call.budget.spend(1)?;
        let operand = match &*call.budget.read(operand)? {
            Value::Duration(duration) => Value::Duration(*duration),
            other => other.to_number()?,
        };
        total = match index {
            0 => operand,
            _ => arithmetic::apply(Arithmetic::Add, &total, &operand, call.budget)?,
        };
        call.budget.keep_only(mark, &total);
    }
    Ok(total)
}

fn extreme(call: &mut Call, wanted: Ordering) -> Outcome {
    let operands = operands(call)?;
    compare::extreme(&operands, wanted, call.budget)?.ok_or_else(|| match &call.arguments[0] {
        Value::Nodes(nodes) => EvalError::no_node(nodes),
        _ => EvalError::absent("the list is empty; test its size() first".to_owned()),
    })
}

fn round(call: &mut Call, rounding: Rounding) -> Outcome {
    match (call.single(0)?, call.optional(1, Call::int)?) {
        (int @ (Value::Int(_) | Value::DocumentInt(_)), None) => Ok(int),
        (number, places) => {
            arithmetic::round(&number.to_decimal()?, places.unwrap_or(0), rounding, call.budget)
                .map(Value::Decimal)
        }
    }
}

fn abs(call: &mut Call) -> Outcome {
    let (value, negative) = match call.single(0)? {
        Value::Duration(duration) => (duration.into(), duration.is_negative()),
        other => (other.to_number()?, other.to_decimal()?.is_negative()),
    };
    if negative { arithmetic::negate(&value, call.budget) } else { Ok(value) }
}
