//! Walks an expression's tree. Reading a variable or a map's field allocates nothing.

use std::ops::Range;
use std::sync::Arc;

use super::budget::Budget;
use super::functions::Call;
use super::optional::Found;
use super::subscripts::{item, map_key};
use super::tree::{Invocation, Kind, Node, Operator, Step, StepKind};
use super::{EvalError, Outcome, Scope, arithmetic, compare};
use crate::value::shorten;
use crate::{List, Map, Value};

pub(super) struct Evaluator<'a, 'l> {
    text: &'a Arc<str>,
    scope: &'a dyn Scope,
    pub(super) budget: &'a mut Budget<'l>,
    /// The current item of each macro that is running, outermost first.
    pub(super) locals: Vec<Value>,
}

impl<'a, 'l> Evaluator<'a, 'l> {
    pub(super) fn new(
        text: &'a Arc<str>,
        scope: &'a dyn Scope,
        budget: &'a mut Budget<'l>,
    ) -> Self {
        Self { text, scope, budget, locals: Vec::new() }
    }

    pub(super) fn evaluate(&mut self, node: &Node) -> Outcome {
        self.value(node).map_err(|error| self.blame(error, node.range.clone()))
    }

    pub(super) fn test(&mut self, node: &Node) -> Outcome<bool> {
        match self.evaluate(node)? {
            Value::Bool(bool) => Ok(bool),
            other => (self.budget.single(&other).and_then(|value| value.to_bool()))
                .map_err(|error| self.blame(error, node.range.clone())),
        }
    }

    /// Evaluates `&&` (`decisive` is false) or `||` (it is true). One term with the decisive value
    /// settles the result, whatever errors the others have, as in CEL.
    ///
    /// If there are only errors, `&&` reports an absent value first, and `||` any other error
    /// first. So a filter counts as no match only if it would not match with its other errors
    /// fixed.
    pub(super) fn decide<T>(
        &mut self,
        decisive: bool,
        terms: impl IntoIterator<Item = T>,
        test: impl Fn(&mut Self, T) -> Outcome<bool>,
    ) -> Outcome {
        let mut failure = None::<EvalError>;
        for term in terms {
            match test(self, term) {
                Ok(outcome) if outcome == decisive => return Ok(decisive.into()),
                Ok(_) => {}
                Err(error) => {
                    let error = self.budget.tolerate(error)?;
                    let rank = |it: &EvalError| it.is_no_match() != decisive;
                    failure = failure.filter(|it| rank(it) >= rank(&error)).or(Some(error));
                }
            }
        }
        failure.map_or(Ok((!decisive).into()), Err)
    }

    fn value(&mut self, node: &Node) -> Outcome {
        self.budget.spend(1)?;
        match &node.kind {
            Kind::Constant(value) => Ok(value.clone()),
            Kind::Variable(name) => self.variable(name),
            Kind::Local(slot) => Ok(self.locals[*slot].clone()),
            Kind::List(items) => self.list(items),
            Kind::Map(entries) => self.map(entries),
            Kind::Not(operand) => self.test(operand).map(|holds| (!holds).into()),
            Kind::Negate(operand) => {
                self.evaluate(operand).and_then(|value| arithmetic::negate(&value, self.budget))
            }
            Kind::And(terms) => self.decide(false, terms, Self::test),
            Kind::Or(terms) => self.decide(true, terms, Self::test),
            Kind::Chain(first, rest) => self.chain(first, rest),
            Kind::Choice(branches, otherwise) => self.choice(branches, otherwise),
            Kind::Has(operand) => self.has(operand).map(Value::Bool),
            Kind::Call(invocation) => self.call(None, invocation),
            Kind::Path(base, steps) => self.path(node.range.start, base, steps).map(Found::or_null),
            Kind::Maybe(inner) => self.evaluate(inner),
        }
    }

    fn variable(&mut self, name: &str) -> Outcome {
        self.budget.scan(name.len())?;
        self.scope.variable(name).ok_or_else(|| {
            EvalError::absent(format!("the variable `{}` has no value here", shorten(name, 60)))
        })
    }

    fn list(&mut self, items: &[Node]) -> Outcome {
        self.budget.allocate_items(items.len() + 2)?;
        let list: List = items
            .iter()
            .filter_map(|item| self.member(item).transpose())
            .collect::<Result<_, _>>()?;
        self.budget.admit(list)
    }

    fn map(&mut self, entries: &[(Node, Node)]) -> Outcome {
        self.budget.allocate_items(entries.len() + 2)?;
        let mut map = Map::default();
        for (key, value) in entries {
            let key = map_key(&self.evaluate(key)?, self.budget)?;
            let Some(value) = self.member(value)? else { continue };
            if map.insert(key.clone(), value).is_some() {
                let key = shorten(&key, 60);
                return Err(EvalError::new(format!("the key {key:?} is given twice")));
            }
        }
        self.budget.admit(map)
    }

    fn chain(&mut self, first: &Node, rest: &[(Operator, Node)]) -> Outcome {
        let mark = self.budget.mark();
        let mut left = self.evaluate(first)?;
        for (operator, operand) in rest {
            let right = self.evaluate(operand)?;
            left = match *operator {
                Operator::Compare(it) => compare::holds(it, &left, &right, self.budget)?.into(),
                Operator::Calculate(it) => arithmetic::apply(it, &left, &right, self.budget)?,
            };
            self.budget.keep_only(mark, &left);
        }
        Ok(left)
    }

    fn choice(&mut self, branches: &[(Node, Node)], otherwise: &Node) -> Outcome {
        for (condition, result) in branches {
            if self.test(condition)? {
                return self.evaluate(result);
            }
        }
        self.evaluate(otherwise)
    }

    fn has(&mut self, operand: &Node) -> Outcome<bool> {
        let found = match &operand.kind {
            Kind::Path(base, steps) => self.path(operand.range.start, base, steps),
            _ => self.evaluate(operand).map(Found::Plain),
        };
        match found {
            Ok(Found::Plain(Value::Nodes(nodes))) => Ok(!nodes.is_empty()),
            Ok(found) => Ok(!matches!(found, Found::Optional(None))),
            Err(error) if error.is_absent() => self.budget.tolerate(error).map(|_| false),
            Err(error) => Err(error),
        }
    }

    fn call(&mut self, receiver: Option<Value>, call: &Invocation) -> Outcome {
        let mark = self.budget.mark();
        let mut arguments = Vec::with_capacity(call.arguments.len() + 1);
        arguments.extend(receiver);
        for argument in &call.arguments {
            arguments.push(self.evaluate(argument)?);
        }
        let result = (call.function.body)(&mut Call {
            arguments: &arguments,
            prepared: call.prepared.as_ref(),
            scope: self.scope,
            budget: self.budget,
        })?;
        self.budget.keep_only(mark, &result);
        Ok(result)
    }

    pub(super) fn path(&mut self, start: usize, base: &Node, steps: &[Step]) -> Outcome<Found> {
        let mark = self.budget.mark();
        let mut found = Found::Plain(self.evaluate(base)?);
        let mut is_body = matches!(&base.kind, Kind::Variable(name) if &**name == "body");
        for step in steps {
            let (value, is_optional) = match (&step.kind, found) {
                (StepKind::Unwrap(how), before) => {
                    found =
                        self.unwrap(before, how).map_err(|it| self.blame(it, start..step.end))?;
                    continue;
                }
                (_, Found::Optional(None)) => {
                    found = Found::Optional(None);
                    continue;
                }
                (_, Found::Optional(Some(value))) => (value, true),
                (_, Found::Plain(value)) => (value, step.is_optional),
            };
            let field = if let StepKind::Field(name) = &step.kind { Some(&**name) } else { None };
            let is_other_shape = is_body && field.is_some_and(|name| has_no_key(&value, name));
            is_body = field == Some("body") && matches!(value, Value::Message(_));
            found = match self
                .step(value, &step.kind)
                .map_err(|it| it.other_shape_if(is_other_shape))
            {
                Ok(value) => {
                    self.budget.keep_only(mark, &value);
                    if is_optional { Found::optional(value) } else { Found::Plain(value) }
                }
                Err(error) if is_optional && error.is_own_absence() => {
                    self.budget.tolerate(error).map(|_| Found::Optional(None))?
                }
                Err(error) => return Err(self.blame(error, start..step.end)),
            };
        }
        Ok(found)
    }

    fn step(&mut self, value: Value, step: &StepKind) -> Outcome {
        self.budget.spend(1)?;
        match step {
            StepKind::Field(name) => self.budget.field(&value, name),
            StepKind::Index(index) => {
                self.evaluate(index).and_then(|index| self.index(&value, &index))
            }
            StepKind::Method(invocation) => self.call(Some(value), invocation),
            StepKind::Macro(call) => self.run_macro(&value, call),
            StepKind::Unwrap(_) => Ok(value),
        }
    }

    fn index(&mut self, value: &Value, index: &Value) -> Outcome {
        let index = self.budget.read(index)?;
        match (value, &*index) {
            (Value::List(_), _) => item(value, index.to_int()?),
            (Value::Nodes(_), _) if index.is_number() => item(value, index.to_int()?),
            (Value::Nodes(_), Value::Text(..)) if let Ok(index) = index.to_int() => {
                item(value, index)
            }
            (Value::Map(_) | Value::Nodes(_) | Value::Message(_), _) => {
                let key = map_key(&index, self.budget)?;
                self.budget.field(value, &key)
            }
            (Value::String(_) | Value::Text(..), _) => {
                Err(value.mismatch("a list or a map; for a character, use charAt()"))
            }
            _ => Err(value.mismatch("a list or a map")),
        }
    }

    fn blame(&self, error: EvalError, range: Range<usize>) -> EvalError {
        error.at(self.text, range)
    }
}

/// Whether a body is of a shape that has no keys. Rows that have `key` as a column do not count:
/// the author forgot to choose a row, and should get an error.
fn has_no_key(body: &Value, key: &str) -> bool {
    match body {
        Value::Map(_) | Value::Nodes(_) => false,
        Value::List(rows) => {
            !matches!(rows.get(0), Some(Value::Map(row)) if row.get(key).is_some())
        }
        _ => true,
    }
}
