//! What a path selects among very many siblings, found without passing them all. A loop over an
//! invoice's lines evaluates such a path for each of them.

use std::ops::Range;
use std::sync::Arc;

use super::tree::Operator::{And, Equal, Greater, GreaterOrEqual, Less, LessOrEqual};
use super::{
    Axis, Context, Environment, Evaluator, Expr, Function, NewName, Node, NodeList, Number, Object,
    Outcome, Test,
};

/// The numbers of some elements, and the predicates that they have yet to pass.
type Candidates<'a> = (Arc<[u32]>, &'a [Expr]);

/// The children of a wide element that pass a test, and perhaps the first predicate after it.
pub(super) fn indexed_children<'a, E: Environment<'a>>(
    environment: &E,
    parent: E::Node,
    test: &Test,
    predicates: &'a [Expr],
) -> Outcome<Option<Candidates<'a>>> {
    let (name, rest) = match (test, predicates) {
        _ if !environment.is_wide(parent) => return Ok(None),
        (Test::Name { uri, local: Some(local) }, all) => {
            (NewName { uri: uri.clone(), local: local.clone() }, all)
        }
        // As BizTalk writes every step.
        (Test::Name { uri: None, local: None }, [first, rest @ ..])
            if let Some(name) = NewName::tested_by(first) =>
        {
            (name, rest)
        }
        _ => return Ok(None),
    };
    let found = environment.namesakes(parent, &name.local)?;
    Ok(match (name.uri, found.ordinals.first()) {
        (Some(_), Some(_)) if !found.are_in_one_namespace => None,
        (Some(uri), Some(first))
            if *uri != *environment.child(parent, *first).expanded_name().0 =>
        {
            Some((Arc::default(), rest))
        }
        _ => Some((found.ordinals, rest)),
    })
}

/// `count(set)`.
pub(super) fn count<'a, E: Environment<'a>>(
    environment: &mut E,
    set: &'a Expr,
    context: Context<E::Node>,
) -> Outcome<usize> {
    let (parents, last) = match set {
        Expr::Path(start, steps)
            if let [earlier @ .., last] = &steps[..]
                && last.axis == Axis::Child
                && earlier.last().is_none_or(|it| !it.is_any_depth()) =>
        {
            (environment.path(start, earlier, context)?, last)
        }
        _ => return Ok(environment.select(set, context)?.len()),
    };
    let (mut indexed, mut others) = (0, NodeList::new());
    environment.spend(parents.len().max(1))?;
    for parent in parents.iter() {
        match indexed_children(environment, *parent, &last.test, &last.predicates)? {
            Some((children, [])) => indexed += children.len(),
            _ => {
                environment.step(*parent, Axis::Child, &last.test, &last.predicates, &mut others)?
            }
        }
    }
    Ok(indexed + others.len())
}

/// Which of `size` nodes a predicate keeps, counting from 0, if their positions alone decide that:
/// `[$n + 1]`, `[last()]`, `[position() > $n and position() <= $n + 100]`. `node` is any of them.
pub(super) fn kept_range<'a, E: Environment<'a>>(
    environment: &mut E,
    predicate: &'a Expr,
    node: E::Node,
    size: usize,
) -> Outcome<Option<Range<usize>>> {
    if size == 0 {
        return Ok(Some(0..0));
    }
    let context = Context { node, position: 1, size };
    if !predicate.is_fixed() {
        return of_condition(environment, predicate, context);
    }
    Ok(match environment.evaluate(predicate, context)? {
        Object::Number(number) => Some(only(&number, size)),
        _ => None,
    })
}

fn only<M: Number>(number: &M, size: usize) -> Range<usize> {
    let position = number.to_f64() as usize;
    if (1..=size).contains(&position) && super::evaluate::is_at(number, position) {
        position - 1..position
    } else {
        0..0
    }
}

fn of_condition<'a, E: Environment<'a>>(
    environment: &mut E,
    condition: &'a Expr,
    context: Context<E::Node>,
) -> Outcome<Option<Range<usize>>> {
    let Expr::Chain(first, rest) = condition else { return Ok(None) };
    Ok(match (&**first, &rest[..]) {
        (_, [(And, second)]) => {
            let Some(one) = of_condition(environment, first, context)? else { return Ok(None) };
            let other = of_condition(environment, second, context)?;
            other
                .map(|other| (one.start.max(other.start), one.end.min(other.end)))
                .map(|(start, end)| start.min(end)..end)
        }
        (Expr::Call(Function::Position, _), [(operator, bound)]) if bound.is_fixed() => {
            match operator {
                Less | LessOrEqual => Some(0..leading(environment, condition, true, context)?),
                Greater | GreaterOrEqual => {
                    Some(leading(environment, condition, false, context)?..context.size)
                }
                Equal => match environment.evaluate(bound, context)? {
                    Object::Bool(_) | Object::Nodes(_) => None,
                    bound => Some(only(&environment.number(&bound)?, context.size)),
                },
                _ => None,
            }
        }
        _ => None,
    })
}

/// For how many of the first positions a comparison gives `result`.
fn leading<'a, E: Environment<'a>>(
    environment: &mut E,
    comparison: &'a Expr,
    result: bool,
    context: Context<E::Node>,
) -> Outcome<usize> {
    let (mut low, mut high) = (0, context.size);
    while low < high {
        let middle = low.midpoint(high);
        let holds =
            environment.evaluate(comparison, Context { position: middle + 1, ..context })?;
        if holds.to_bool() == result { low = middle + 1 } else { high = middle }
    }
    Ok(low)
}
