//! The operators of C#, and those of Visual Basic that differ.

use super::{Cel, Type, unsupported};
use crate::gap::Outcome;

pub(super) fn unary(operator: &str, value: Cel) -> Outcome<Cel> {
    match (operator, &value.kind) {
        ("!", Type::Bool) => Ok(value.negated()),
        ("-", kind) if kind.is_number() || *kind == Type::Span => Ok(value.prefixed('-')),
        ("+", kind) if kind.is_number() => Ok(value),
        (_, kind) => unsupported(format!("{operator} of a {kind}")),
    }
}

/// The operator that a filter or a rule spells out, as in `LessThanEqualTo` or `not equal`.
pub(crate) fn comparison(name: &str) -> Option<&'static str> {
    let name = name.to_lowercase();
    match (name.get(..3)?, name.contains("equal")) {
        ("les", true) => Some("<="),
        ("les", false) => Some("<"),
        ("gre", true) => Some(">="),
        ("gre", false) => Some(">"),
        ("not", _) => Some("!="),
        (_, is_equal) => is_equal.then_some("=="),
    }
}

/// Both as the type that can hold either.
pub(super) fn unified(left: Cel, right: Cel) -> Outcome<(Cel, Cel)> {
    let kind = match (&left.kind, &right.kind) {
        (Type::Null | Type::Dynamic | Type::Nodes, other)
        | (other, Type::Null | Type::Dynamic | Type::Nodes) => other,
        (Type::Int | Type::Char, other) | (other, Type::Int | Type::Char) | (other, _) => other,
    }
    .clone();
    Ok((left.assigned_to(&kind)?, right.assigned_to(&kind)?))
}

pub(crate) fn binary(operator: &str, left: Cel, right: Cel) -> Outcome<Cel> {
    let refusal =
        unsupported(format!("{} {} {}", left.kind, operator.trim_start_matches("vb"), right.kind));
    let is_equality = matches!(operator, "==" | "!=");
    Ok(match (operator, &left.kind, &right.kind) {
        ("&&" | "&", Type::Bool, Type::Bool) => left.and(&right),
        ("||" | "|", Type::Bool, Type::Bool) => left.or(&right),
        ("??", Type::String, Type::String) if !left.may_be_null => left,
        ("??", Type::String, Type::String) => {
            let value = left.compare("==", &Cel::null()).choose(&right, &left);
            Cel { may_be_null: right.may_be_null, ..value }
        }
        ("+", Type::String, _) | ("+", _, Type::String) | ("vb+", Type::String, Type::String) => {
            left.formatted(None)?.joined(&right.formatted(None)?)
        }
        ("vb+", ..) if left.kind.is_number() && right.kind.is_number() => binary("+", left, right)?,
        ("vb/", Type::Int, Type::Int) => binary("/", left.into_double(), right)?,
        ("vb/", ..) | ("vb\\", Type::Int, Type::Int) => binary("/", left, right)?,
        (_, Type::Comparison, Type::Int) if is_equality && right.text == "0" => {
            let is_same = left.typed(Type::Bool);
            if operator == "==" { is_same } else { is_same.negated() }
        }
        (_, Type::Dynamic, Type::Null) if is_equality => {
            let is_selection =
                Cel::call("type", &[&left], Type::String).compare("==", &Cel::string("nodes"));
            let is_null = is_selection.and(&binary("==", left.typed(Type::Node), right)?);
            if operator == "==" { is_null } else { is_null.negated() }
        }
        (_, Type::Node, Type::Null) if is_equality => {
            Cel::call("size", &[&left], Type::Int).compare(operator, &Cel::int(0))
        }
        (_, Type::String, Type::Null) if is_equality && !left.may_be_null => {
            Cel::bool(operator == "!=")
        }
        (_, Type::Null, Type::String) if is_equality => binary(operator, right, left)?,
        (_, Type::Bool, Type::Bool) if is_equality && right.text.parse::<bool>().is_ok() => {
            if (right.text == "true") == (operator == "==") {
                left
            } else {
                left.negated()
            }
        }
        ("==" | "!=" | "<" | "<=" | ">" | ">=", ..) => {
            let (left, right) = unified(left, right)?;
            let is_ordered = left.kind.is_number() || matches!(left.kind, Type::Date | Type::Span);
            match left.kind {
                Type::String | Type::Char | Type::Bool | Type::Guid if is_equality => {
                    left.compare(operator, &right)
                }
                Type::Char => Cel::call("bytes", &[&left], Type::Char)
                    .compare(operator, &Cel::call("bytes", &[&right], Type::Char)),
                _ if is_ordered || is_equality && right.text == "null" => {
                    left.compare(operator, &right)
                }
                _ => return refusal,
            }
        }
        ("+" | "-", Type::Date | Type::Span, Type::Span) => {
            left.operation(operator, &right, left.kind.clone())
        }
        ("-", Type::Date, Type::Date) => left.operation(operator, &right, Type::Span),
        ("+" | "-" | "*" | "/" | "%", ..) => {
            let (left, right) = unified(left, right)?;
            match (&left.kind, operator) {
                (Type::Int, _) if let Some(folded) = folded(&left, operator, &right) => folded,
                (Type::Decimal, "/") => Cel::call("dotnet.divide", &[&left, &right], Type::Decimal),
                (Type::Int | Type::Decimal, _) => {
                    left.operation(operator, &right, left.kind.clone())
                }
                // Both may be held as ints, whose quotient would lose its remainder.
                (Type::Double, "/")
                    if !left.text.starts_with("dotnet.") || !left.text.ends_with(')') =>
                {
                    Cel::call("decimal", &[&left], Type::Decimal)
                        .operation("/", &right, Type::Decimal)
                        .into_double()
                }
                (Type::Double, _) => left.operation(operator, &right, Type::Decimal).into_double(),
                _ => return refusal,
            }
        }
        _ => return refusal,
    })
}

/// So that `Substring(0, n)` does not end at `0 + n`.
fn folded(left: &Cel, operator: &str, right: &Cel) -> Option<Cel> {
    match (left.as_int(), operator, right.as_int()) {
        (Some(left), "+", Some(right)) => left.checked_add(right).map(Cel::int),
        (Some(left), "-", Some(right)) => left.checked_sub(right).map(Cel::int),
        (Some(0), "+", _) => Some(right.clone()),
        (_, "+" | "-", Some(0)) => Some(left.clone()),
        _ => None,
    }
}
