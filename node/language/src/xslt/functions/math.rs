//! EXSLT's `math`.

use std::f64::consts;

use super::{Function, function, number};
use crate::document::xpath::{Environment, Number, Outcome};
use crate::xslt::program::Site;
use crate::xslt::run::{Call, NodeSet, Value};
use crate::xslt::tree::Node;

pub(super) const FUNCTIONS: &[Function] = &[
    function("min", 1..=1, |it, _| number(extreme(it, f64::min)?.0)),
    function("max", 1..=1, |it, _| number(extreme(it, f64::max)?.0)),
    function("lowest", 1..=1, |it, _| extreme(it, f64::min).map(nodes_with)),
    function("highest", 1..=1, |it, _| extreme(it, f64::max).map(nodes_with)),
    function("abs", 1..=1, |it, _| number(it.number(0)?.abs())),
    function("sqrt", 1..=1, |it, _| number(it.number(0)?.sqrt())),
    function("power", 2..=2, |it, _| {
        let (base, power) = (it.number(0)?, it.number(1)?);
        number(if base.is_nan() || power.is_nan() { f64::NAN } else { base.powf(power) })
    }),
    function("log", 1..=1, |it, _| number(it.number(0)?.ln())),
    function("exp", 1..=1, |it, _| number(it.number(0)?.exp())),
    function("sin", 1..=1, |it, _| number(it.number(0)?.sin())),
    function("cos", 1..=1, |it, _| number(it.number(0)?.cos())),
    function("tan", 1..=1, |it, _| number(it.number(0)?.tan())),
    function("asin", 1..=1, |it, _| number(it.number(0)?.asin())),
    function("acos", 1..=1, |it, _| number(it.number(0)?.acos())),
    function("atan", 1..=1, |it, _| number(it.number(0)?.atan())),
    function("atan2", 2..=2, |it, _| number(it.number(0)?.atan2(it.number(1)?))),
    function("constant", 2..=2, constant),
    function("random", 0..=0, random),
];

fn value_of(node: &Node<'_>) -> f64 {
    Number::parse(node.value())
}

/// The least or the greatest value of some nodes, and the nodes. It is NaN if any value is.
fn extreme<'a>(call: &mut Call<'a, '_>, pick: fn(f64, f64) -> f64) -> Outcome<(f64, NodeSet<'a>)> {
    let nodes = call.nodes(0)?;
    call.environment.spend(nodes.len())?;
    let pick = |a: f64, b: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { pick(a, b) };
    Ok((nodes.iter().map(value_of).reduce(pick).unwrap_or(f64::NAN), nodes))
}

fn nodes_with((value, nodes): (f64, NodeSet<'_>)) -> Value<'_> {
    Value::Nodes(nodes.iter().filter(|node| value_of(node) == value).copied().collect())
}

/// The precision is the number of characters that are kept, the point included.
fn constant<'a>(call: &mut Call<'a, '_>, _: &'a Site) -> Outcome<Value<'a>> {
    let value = match &*call.text(0)? {
        "PI" => consts::PI,
        "E" => consts::E,
        // EXSLT spells it so.
        "SQRRT2" => consts::SQRT_2,
        "LN2" => consts::LN_2,
        "LN10" => consts::LN_10,
        "LOG2E" => consts::LOG2_E,
        "SQRT1_2" => consts::FRAC_1_SQRT_2,
        _ => f64::NAN,
    };
    let mut digits = value.to_string();
    digits.truncate(call.number(1)? as usize);
    number(Number::parse(&digits))
}

fn random<'a>(call: &mut Call<'a, '_>, _: &'a Site) -> Outcome<Value<'a>> {
    let bits = u64::from_be_bytes(call.environment.draw());
    number(
        (bits >> (u64::BITS - f64::MANTISSA_DIGITS)) as f64
            / (1_u64 << f64::MANTISSA_DIGITS) as f64,
    )
}
