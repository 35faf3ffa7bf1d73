//! XPath's binary operators.

use std::cmp::Ordering;

use super::Outcome;
use super::evaluate::{BYTES_PER_UNIT, Context, Evaluator, ObjectIn};
use super::number::Number;
use super::object::Object;
use super::tree::{Expr, Operator};

pub(super) fn apply<'a, E: Evaluator<'a>>(
    evaluator: &mut E,
    left: ObjectIn<'a, E>,
    operator: Operator,
    right: &'a Expr,
    context: Context<E::Node>,
) -> Outcome<ObjectIn<'a, E>> {
    if matches!(operator, Operator::Or | Operator::And) {
        let is_settled = left.to_bool() == (operator == Operator::Or);
        let last = if is_settled { left } else { evaluator.evaluate(right, context)? };
        return evaluator.spend(1).map(|()| Object::Bool(last.to_bool()));
    }
    let right = evaluator.evaluate(right, context)?;
    if operator.is_arithmetic() {
        let (left, right) = (evaluator.number(&left)?, evaluator.number(&right)?);
        return calculate(evaluator, &left, operator, &right).map(Object::Number);
    }
    let holds = any_atom(evaluator, &left, &right, |evaluator, atom| {
        any_atom(evaluator, &right, &left, |it, other| compare(it, atom, operator, other))
    });
    holds.map(Object::Bool)
}

pub(super) fn calculate<'a, E: Evaluator<'a>>(
    evaluator: &mut E,
    left: &E::Number,
    operator: Operator,
    right: &E::Number,
) -> Outcome<E::Number> {
    evaluator.spend(left.cost() + right.cost())?;
    left.calculate(operator, right)
}

/// Whether `holds` for anything that stands for `object` in a comparison with `other`. A comparison
/// with a node-set holds if it does for any of its nodes.
fn any_atom<'a, E: Evaluator<'a>>(
    evaluator: &mut E,
    object: &ObjectIn<'a, E>,
    other: &ObjectIn<'a, E>,
    mut holds: impl FnMut(&mut E, &ObjectIn<'a, E>) -> Outcome<bool>,
) -> Outcome<bool> {
    match (object, other) {
        (Object::Nodes(_) | Object::Fragment(..), Object::Bool(_)) => {
            holds(evaluator, &Object::Bool(object.to_bool()))
        }
        (Object::Nodes(nodes), _) => {
            for node in nodes.iter() {
                let text = evaluator.text_of(*node)?;
                if holds(evaluator, &Object::Text(text))? {
                    return Ok(true);
                }
            }
            Ok(false)
        }
        (Object::Fragment(text, _), _) => holds(evaluator, &Object::Text(text.clone())),
        _ => holds(evaluator, object),
    }
}

fn compare<'a, E: Evaluator<'a>>(
    evaluator: &mut E,
    left: &ObjectIn<'a, E>,
    operator: Operator,
    right: &ObjectIn<'a, E>,
) -> Outcome<bool> {
    evaluator.spend(1)?;
    let is_equal = match (left, right) {
        _ if !matches!(operator, Operator::Equal | Operator::NotEqual) => None,
        (Object::Bool(_), _) | (_, Object::Bool(_)) => Some(left.to_bool() == right.to_bool()),
        (Object::Text(left), Object::Text(right)) => {
            evaluator.spend(left.len().min(right.len()) / BYTES_PER_UNIT)?;
            Some(left == right)
        }
        _ => None,
    };
    if let Some(is_equal) = is_equal {
        return Ok(is_equal == (operator == Operator::Equal));
    }
    let order = evaluator.number(left)?.compare(&evaluator.number(right)?);
    Ok(match operator {
        Operator::Less => order.is_some_and(Ordering::is_lt),
        Operator::LessOrEqual => order.is_some_and(Ordering::is_le),
        Operator::Greater => order.is_some_and(Ordering::is_gt),
        Operator::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
        _ => order.is_some_and(Ordering::is_eq) == (operator == Operator::Equal),
    })
}
