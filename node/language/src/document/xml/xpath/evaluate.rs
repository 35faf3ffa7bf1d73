//! Walks an XPath's tree.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::functions::Call;
use super::number::Number;
use super::object::Object;
use super::point::Point;
use super::tree::{Axis, Expr, Operator, Start, Step, Test};
use super::{Host, Outcome};
use crate::value::shorten;
use crate::{EvalError, Value};

/// Dearer than in an expression, since this is also what bounds the memory that text takes.
const BYTES_PER_UNIT: usize = 16;

pub(super) struct Evaluator<'h> {
    pub(super) host: Host<'h>,
}

#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) point: Point<'a>,
    /// From 1.
    pub(super) position: usize,
    pub(super) size: usize,
}

impl<'a> From<Point<'a>> for Context<'a> {
    fn from(point: Point<'a>) -> Self {
        Self { point, position: 1, size: 1 }
    }
}

impl Evaluator<'_> {
    pub(super) fn start<'a>(&mut self, expr: &'a Expr, point: Point<'a>) -> Outcome<Object<'a>> {
        self.evaluate(expr, point.into())
    }

    pub(super) fn spend(&mut self, units: usize) -> Outcome<()> {
        (self.host.spend)(units)
    }

    fn evaluate<'a>(&mut self, expr: &'a Expr, context: Context<'a>) -> Outcome<Object<'a>> {
        self.spend(1)?;
        Ok(match expr {
            Expr::Literal(text) => Object::Text((**text).into()),
            Expr::Number(number) => {
                self.spend(number.cost())?;
                Object::Number(number.clone())
            }
            Expr::Variable(name) => self.variable(name)?,
            Expr::Call(function, arguments) => {
                let arguments = arguments.iter().map(|it| self.evaluate(it, context));
                let arguments = arguments.collect::<Outcome<_>>()?;
                (function.body)(&mut Call { evaluator: self, context, arguments })?
            }
            Expr::Signed(is_negated, operand) => {
                let operand = self.evaluate(operand, context)?;
                let number = self.number(&operand)?;
                Object::Number(if *is_negated { number.negated() } else { number })
            }
            Expr::Chain(first, rest) => {
                let mut left = self.evaluate(first, context)?;
                for (operator, right) in rest {
                    left = self.apply(left, *operator, right, context)?;
                }
                left
            }
            Expr::Union(paths) => {
                let mut all = Vec::new();
                for path in paths {
                    all.extend(nodes(self.evaluate(path, context)?)?);
                }
                Object::Nodes(in_order(all))
            }
            Expr::Path(start, steps) => Object::Nodes(self.path(start, steps, context)?),
        })
    }

    fn variable<'a>(&mut self, name: &str) -> Outcome<Object<'a>> {
        let value = (self.host.variable)(name).ok_or_else(|| {
            EvalError::new(format!("the XPath's variable ${} has no value", shorten(name, 60)))
        })?;
        let text = value.to_text()?;
        self.spend(text.len() / BYTES_PER_UNIT)?;
        Ok(match value {
            Value::Bool(bool) => Object::Bool(bool),
            _ if value.is_number() => Object::Number(Number::parse(&text)),
            _ => Object::Text(text.to_string().into()),
        })
    }

    pub(super) fn path<'a>(
        &mut self,
        start: &'a Start,
        steps: &'a [Step],
        context: Context<'a>,
    ) -> Outcome<Vec<Point<'a>>> {
        let mut points = match start {
            Start::Root => vec![context.point.owner.document().root().into()],
            Start::Context => vec![context.point],
            Start::Filter(set, predicates) => {
                let set = nodes(self.evaluate(set, context)?)?;
                self.filter(set, predicates)?
            }
        };
        for Step { axis, test, predicates } in steps {
            let mut next = Vec::new();
            self.spend(points.len().max(1))?;
            for point in points {
                next.extend(self.step(point, *axis, test, predicates)?);
            }
            points = in_order(next);
        }
        Ok(points)
    }

    /// In the order of the axis.
    pub(super) fn step<'a>(
        &mut self,
        from: Point<'a>,
        axis: Axis,
        test: &Test,
        predicates: &'a [Expr],
    ) -> Outcome<Vec<Point<'a>>> {
        // Or `preceding-sibling::Line[1]` of every line would take quadratic time.
        let needed = match predicates.first() {
            Some(Expr::Number(Number::Float(position))) => *position as usize,
            _ => usize::MAX,
        };
        let mut visited = 0;
        let all = from.along(axis).inspect(|_| visited += 1);
        let found = all.filter(|point| point.passes(test, axis)).take(needed).collect();
        self.spend(visited)?;
        self.filter(found, predicates)
    }

    fn filter<'a>(
        &mut self,
        mut points: Vec<Point<'a>>,
        predicates: &'a [Expr],
    ) -> Outcome<Vec<Point<'a>>> {
        for predicate in predicates {
            let (size, mut kept) = (points.len(), Vec::new());
            self.spend(1)?;
            for (point, position) in points.into_iter().zip(1..) {
                let holds = match self.evaluate(predicate, Context { point, position, size })? {
                    Object::Number(number) => {
                        number.compare(&position.into()) == Some(Ordering::Equal)
                    }
                    other => other.to_bool(),
                };
                kept.extend(holds.then_some(point));
            }
            points = kept;
        }
        Ok(points)
    }

    fn apply<'a>(
        &mut self,
        left: Object<'a>,
        operator: Operator,
        right: &'a Expr,
        context: Context<'a>,
    ) -> Outcome<Object<'a>> {
        if matches!(operator, Operator::Or | Operator::And) {
            let is_settled = left.to_bool() == (operator == Operator::Or);
            let last = if is_settled { left } else { self.evaluate(right, context)? };
            return self.spend(1).map(|()| Object::Bool(last.to_bool()));
        }
        let right = self.evaluate(right, context)?;
        if !operator.is_arithmetic() {
            return self.compare(&left, operator, &right).map(Object::Bool);
        }
        let (left, right) = (self.number(&left)?, self.number(&right)?);
        self.calculate(&left, operator, &right).map(Object::Number)
    }

    pub(super) fn calculate(
        &mut self,
        left: &Number,
        operator: Operator,
        right: &Number,
    ) -> Outcome<Number> {
        self.spend(left.cost() + right.cost())?;
        left.calculate(operator, right)
    }

    /// A comparison with a node-set holds if it does for any of its nodes.
    fn compare<'a>(
        &mut self,
        left: &Object<'a>,
        operator: Operator,
        right: &Object<'a>,
    ) -> Outcome<bool> {
        let (lefts, rights) = (self.atoms(left, right)?, self.atoms(right, left)?);
        for (left, right) in lefts.iter().flat_map(|left| rights.iter().map(move |it| (left, it))) {
            self.spend(1)?;
            let holds = match operator {
                Operator::Less => self.order(left, right)?.is_some_and(Ordering::is_lt),
                Operator::LessOrEqual => self.order(left, right)?.is_some_and(Ordering::is_le),
                Operator::Greater => self.order(left, right)?.is_some_and(Ordering::is_gt),
                Operator::GreaterOrEqual => self.order(left, right)?.is_some_and(Ordering::is_ge),
                _ => self.equal(left, right)? == (operator == Operator::Equal),
            };
            if holds {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What stands for `object` in a comparison with `other`.
    fn atoms<'a>(&mut self, object: &Object<'a>, other: &Object<'a>) -> Outcome<Vec<Object<'a>>> {
        match (object, other) {
            (Object::Nodes(_), Object::Bool(_)) => Ok(vec![Object::Bool(object.to_bool())]),
            (Object::Nodes(points), _) => {
                points.iter().map(|point| self.text_of(*point).map(Object::Text)).collect()
            }
            _ => Ok(vec![object.clone()]),
        }
    }

    fn equal(&mut self, left: &Object<'_>, right: &Object<'_>) -> Outcome<bool> {
        Ok(match (left, right) {
            (Object::Bool(_), _) | (_, Object::Bool(_)) => left.to_bool() == right.to_bool(),
            (Object::Text(left), Object::Text(right)) => {
                self.spend(left.len().min(right.len()) / BYTES_PER_UNIT)?;
                left == right
            }
            _ => self.order(left, right)? == Some(Ordering::Equal),
        })
    }

    fn order(&mut self, left: &Object<'_>, right: &Object<'_>) -> Outcome<Option<Ordering>> {
        Ok(self.number(left)?.compare(&self.number(right)?))
    }

    pub(super) fn number(&mut self, object: &Object<'_>) -> Outcome<Number> {
        let number = match object {
            Object::Number(number) => number.clone(),
            Object::Bool(bool) => usize::from(*bool).into(),
            _ => Number::parse(&self.text(object)?),
        };
        self.spend(number.cost()).map(|()| number)
    }

    pub(super) fn text<'a>(&mut self, object: &Object<'a>) -> Outcome<Cow<'a, str>> {
        Ok(match object {
            Object::Nodes(points) => {
                points.first().map_or(Ok("".into()), |it| self.text_of(*it))?
            }
            Object::Bool(bool) => bool.to_string().into(),
            Object::Number(number) => number.to_string().into(),
            Object::Text(text) => self.spend(text.len() / BYTES_PER_UNIT).map(|()| text.clone())?,
        })
    }

    /// A node's string-value.
    pub(super) fn text_of<'a>(&mut self, point: Point<'a>) -> Outcome<Cow<'a, str>> {
        let text = match point.own_text() {
            Some(text) => text.into(),
            None => {
                let nodes = point.owner.descendants();
                self.spend(nodes.len())?;
                let texts = nodes.filter(|node| node.is_text()).filter_map(|node| node.text());
                texts.fold(Cow::from(""), |whole, text| whole + text)
            }
        };
        self.spend(text.len() / BYTES_PER_UNIT).map(|()| text)
    }
}

pub(super) fn nodes(object: Object<'_>) -> Outcome<Vec<Point<'_>>> {
    let found = match object {
        Object::Nodes(points) => return Ok(points),
        Object::Bool(_) => "a boolean",
        Object::Number(_) => "a number",
        Object::Text(_) => "a string",
    };
    Err(EvalError::new(format!("the XPath has {found} where it needs nodes")))
}

fn in_order(mut points: Vec<Point<'_>>) -> Vec<Point<'_>> {
    points.sort_by_key(Point::order);
    points.dedup_by_key(|point| point.order());
    points
}
