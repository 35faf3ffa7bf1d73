//! YAML values with `${…}` in them.

use std::mem;
use std::sync::Arc;

use super::budget::{Budget, Mark};
use super::parser::Parser;
use super::{Definitions, Expression, Outcome, Read, Scope, SyntaxError};
use crate::{Limits, List, Map, Name, Str, Value};

#[derive(Clone, Debug)]
pub enum Template {
    Constant(Value),
    /// A string that is exactly one `${…}`, and so has that expression's type.
    Expression(Expression),
    /// Constant strings and expressions, joined as text.
    Text(Vec<Template>),
    List(Vec<Template>),
    Map(Vec<(Name, Template)>),
}

impl Template {
    /// Parses a YAML string, in which `$${` stands for the characters `${`.
    pub fn parse(text: &str, limits: &Limits) -> Result<Template, Vec<SyntaxError>> {
        Self::parse_with(text, &Definitions::default(), limits)
    }

    /// The same, in an application.
    pub(crate) fn parse_with(
        text: &str,
        definitions: &Definitions,
        limits: &Limits,
    ) -> Result<Template, Vec<SyntaxError>> {
        let mut parser = Parser::new(text, definitions, limits);
        let parts = parts(text, &mut parser);
        Ok(match <[Template; 1]>::try_from(parser.finish(parts)?) {
            Ok([only]) => only,
            Err(parts) => Self::Text(parts),
        })
    }

    /// Evaluates all of it on one budget.
    pub fn evaluate(&self, scope: &dyn Scope, limits: &Limits) -> Outcome {
        Budget::run(scope, limits, |budget| {
            let value = self.evaluate_within(scope, budget)?;
            budget.admit(value)
        })
    }

    /// Hands `take` each part of a string with its text, so that it can escape what the
    /// expressions give and leave what the author wrote.
    pub(crate) fn pieces(
        &self,
        scope: &dyn Scope,
        limits: &Limits,
        mut take: impl FnMut(&Template, &str),
    ) -> Outcome<()> {
        Budget::run(scope, limits, |budget| {
            for part in self.parts() {
                let mark = budget.mark();
                let value = part.evaluate_within(scope, budget)?;
                take(part, &part.piece(&value, mark, budget)?);
            }
            Ok(())
        })
    }

    /// Every use of a variable, in the order written.
    pub fn reads(&self) -> Vec<Read> {
        let mut reads = Vec::new();
        self.visit(&mut |expression| reads.extend(expression.reads()));
        reads
    }

    /// As [`Expression::impure_calls`].
    pub(crate) fn impure_calls(&self) -> Vec<&'static str> {
        let mut names = Vec::new();
        self.visit(&mut |expression| names.extend(expression.impure_calls()));
        names
    }

    pub fn is_pure(&self) -> bool {
        self.impure_calls().is_empty()
    }

    /// The constant strings and expressions that a string is made of.
    pub fn parts(&self) -> &[Template] {
        if let Self::Text(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    fn evaluate_within(&self, scope: &dyn Scope, budget: &mut Budget) -> Outcome {
        match self {
            Self::Constant(value) => Ok(value.clone()),
            Self::Expression(expression) => expression.evaluate_within(scope, budget),
            Self::Text(parts) => {
                let (mut start, mut text) = (None::<Str>, String::new());
                let mut join = |budget: &mut Budget, next: Str| {
                    let joined = match start.take() {
                        Some(start) => budget.concat(&start, &next)?,
                        None => next,
                    };
                    Outcome::Ok(start.insert(joined).clone())
                };
                for part in parts {
                    let mark = budget.mark();
                    match part.evaluate_within(scope, budget)? {
                        // It is not copied, so that a loop can add to it.
                        Value::String(long) if long.is_long() => {
                            join(budget, mem::take(&mut text).into())?;
                            join(budget, long)?;
                        }
                        value => text += &part.piece(&value, mark, budget)?,
                    }
                }
                join(budget, text.into()).map(Value::String)
            }
            Self::List(items) => (items.iter().map(|item| item.evaluate_within(scope, budget)))
                .collect::<Result<List, _>>()
                .map(Value::List),
            Self::Map(entries) => (entries.iter())
                .map(|(key, value)| Ok((key.clone(), value.evaluate_within(scope, budget)?)))
                .collect::<Result<Map, _>>()
                .map(Value::Map),
        }
    }

    /// The text of the value that this part has given. It replaces the memory taken since `mark`.
    fn piece(&self, value: &Value, mark: Mark, budget: &mut Budget) -> Outcome<Arc<str>> {
        let piece = budget.text(value).map_err(|error| match self {
            Self::Expression(expression) => expression.blame(error),
            _ => error,
        })?;
        budget.release(mark);
        budget.allocate(piece.len())?;
        Ok(piece)
    }

    pub(crate) fn visit(&self, visitor: &mut dyn FnMut(&Expression)) {
        match self {
            Self::Constant(_) => {}
            Self::Expression(expression) => visitor(expression),
            Self::Text(parts) | Self::List(parts) => parts.iter().for_each(|it| it.visit(visitor)),
            Self::Map(entries) => entries.iter().for_each(|(_, value)| value.visit(visitor)),
        }
    }
}

/// The constant strings and expressions of `text`: at least one.
fn parts(text: &str, parser: &mut Parser) -> Result<Vec<Template>, SyntaxError> {
    let shared: Arc<str> = text.into();
    let (mut parts, mut constant, mut position) = (Vec::new(), String::new(), 0);
    while let Some((before, _)) = text[position..].split_once("${") {
        let open = position + before.len();
        constant.push_str(before);
        if before.ends_with('$') {
            constant.push('{');
            position = open + 2;
            continue;
        }
        if !constant.is_empty() {
            parts.push(Template::Constant(mem::take(&mut constant).into()));
        }
        let (root, end) = parser.wrapped(open)?;
        parts.push(Template::Expression(Expression { text: shared.clone(), root: root.into() }));
        position = end;
    }
    constant.push_str(&text[position..]);
    if !constant.is_empty() || parts.is_empty() {
        parts.push(Template::Constant(constant.into()));
    }
    Ok(parts)
}
