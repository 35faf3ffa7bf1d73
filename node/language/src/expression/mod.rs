//! CEL expressions, and strings with `${…}` in them. `docs/expressions.md` is the reference.
//!
//! An evaluation depends only on its [`Scope`], and its time and memory are bounded by [`Limits`].
//!
//! These modules follow a recursive grammar, so they may import each other.

mod arithmetic;
mod budget;
mod compare;
mod definitions;
mod error;
mod evaluate;
mod functions;
mod lexer;
mod literal;
mod macros;
mod optional;
mod parser;
mod pattern;
mod row_keys;
mod scope;
mod selections;
mod subscripts;
mod template;
mod tree;
mod typing;

use std::ops::Range;
use std::sync::Arc;

use self::budget::Budget;
pub(crate) use self::definitions::{Definitions, NamedFunction};
pub(crate) use self::error::Outcome;
pub use self::error::{EvalError, SyntaxError};
use self::evaluate::Evaluator;
pub use self::functions::is_built_in;
use self::lexer::Token;
use self::parser::Parser;
pub use self::scope::{Bindings, Scope};
pub(crate) use self::scope::{Nested, Repeatable};
pub use self::template::Template;
use self::tree::{Kind, MacroKind, Node, Operator, StepKind};
pub(crate) use self::typing::{Finding, Type, Typing};
use crate::{Limits, Name};

/// One use of a variable from the scope.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Read {
    pub variable: Name,
    /// The constant `.field` and `['key']` selections straight after it.
    pub path: Vec<Name>,
    /// The variable and that path, in bytes of the text that was parsed.
    pub range: Range<usize>,
    /// Each chain of fields that is selected from it, also through indexes and macros.
    pub selections: Vec<Vec<Name>>,
}

#[derive(Clone, Debug)]
pub struct Expression {
    /// All of the text that was parsed, of which this may be a part.
    text: Arc<str>,
    root: Arc<Node>,
}

impl Expression {
    /// Parses an expression that is bare, or wrapped in one `${…}`.
    pub fn parse(text: &str, limits: &Limits) -> Result<Expression, Vec<SyntaxError>> {
        Self::parse_with(text, &Definitions::default(), limits)
    }

    /// The same, in an application.
    pub(crate) fn parse_with(
        text: &str,
        definitions: &Definitions,
        limits: &Limits,
    ) -> Result<Expression, Vec<SyntaxError>> {
        let mut parser = Parser::new(text, definitions, limits);
        let root = parser.whole();
        Ok(Self { text: text.into(), root: parser.finish(root)?.into() })
    }

    /// The names in `text` that are followed by `(`, as far as it can be read.
    pub(crate) fn called_names(text: &str) -> Vec<&str> {
        let mut position =
            text.find("${").filter(|at| text[..*at].trim().is_empty()).map_or(0, |at| at + 2);
        let tokens = Vec::from_iter(std::iter::from_fn(|| {
            let (token, range) = lexer::token(text, position).ok()?;
            position = range.end;
            (token != Token::End).then_some(token)
        }));
        let called = (0..=tokens.len()).filter_map(|end| match tokens[..end] {
            [.., Token::Word(space), Token::Symbol("."), Token::Word(name), Token::Symbol("(")]
                if is_built_in(&format!("{space}.{name}")) =>
            {
                None
            }
            [.., Token::Word(name), Token::Symbol("(")] => Some(name),
            _ => None,
        });
        called.collect()
    }

    pub fn evaluate(&self, scope: &dyn Scope, limits: &Limits) -> Outcome {
        Budget::run(scope, limits, |budget| self.evaluate_within(scope, budget))
    }

    /// Evaluates a condition.
    pub fn test(&self, scope: &dyn Scope, limits: &Limits) -> Outcome<bool> {
        Budget::run(scope, limits, |it| Evaluator::new(&self.text, scope, it).test(&self.root))
    }

    /// The text of this expression, without `${…}` around it.
    pub fn source(&self) -> &str {
        &self.text[self.root.range.clone()]
    }

    /// The clauses that `&&` joins at the top, or else the expression itself.
    pub fn conjuncts(&self) -> Vec<Expression> {
        match &self.root.kind {
            Kind::And(terms) => terms.iter().flat_map(|term| self.part(term).conjuncts()).collect(),
            _ => vec![self.clone()],
        }
    }

    /// The two sides and the operator, if the top is one of `== != < <= > >= in`.
    pub fn comparison(&self) -> Option<(Expression, &'static str, Expression)> {
        let Kind::Chain(left, rest) = &self.root.kind else { return None };
        let [(operator @ Operator::Compare(_), right)] = rest.as_slice() else { return None };
        Some((self.part(left), operator.symbol(), self.part(right)))
    }

    /// Every use of a variable other than a macro's own, in the order written.
    pub fn reads(&self) -> Vec<Read> {
        let mut reads: Vec<Read> = Vec::new();
        self.root.visit(&mut |node| {
            let (base, steps) = match &node.kind {
                Kind::Path(base, steps) => (&**base, steps.as_slice()),
                _ => (node, [].as_slice()),
            };
            let Kind::Variable(variable) = &base.kind else { return };
            // A path's variable is visited straight after the path.
            if reads.last().is_some_and(|read| read.range.start == base.range.start) {
                return;
            }
            let mut read = Read {
                variable: variable.clone(),
                path: Vec::new(),
                range: base.range.clone(),
                selections: selections::all(steps),
            };
            for step in steps {
                let (StepKind::Field(name), false) = (&step.kind, step.is_optional) else { break };
                read.path.push(name.clone());
                read.range.end = step.end;
            }
            reads.push(read);
        });
        reads
    }

    /// The read that it starts with, if all else that it does is to filter and map those items one
    /// by one.
    pub(crate) fn item_source(&self) -> Option<Read> {
        let (base, steps) = match &self.root.kind {
            Kind::Path(base, steps) => (&**base, steps.as_slice()),
            _ => (&*self.root, [].as_slice()),
        };
        let mut rest =
            steps.iter().skip_while(|it| matches!(it.kind, StepKind::Field(_)) && !it.is_optional);
        let is_itemwise = rest.all(|step| {
            matches!(&step.kind, StepKind::Macro(it) if matches!(it.kind, MacroKind::Filter | MacroKind::Map))
        });
        self.reads()
            .into_iter()
            .next()
            .filter(|_| is_itemwise && matches!(base.kind, Kind::Variable(_)))
    }

    /// The variable and the fields that lead to each of its items, if it only selects and filters.
    pub(crate) fn origin(&self) -> Option<(Name, Vec<Name>)> {
        let Kind::Path(base, steps) = &self.root.kind else { return None };
        let Kind::Variable(variable) = &base.kind else { return None };
        Some((variable.clone(), selections::whole(steps)?))
    }

    /// The impure functions that it calls, such as `now`.
    pub(crate) fn impure_calls(&self) -> Vec<&'static str> {
        let mut names = Vec::new();
        self.root.visit(&mut |node| match &node.kind {
            Kind::Call(call) => names.extend(call.function.impure_name()),
            Kind::Path(_, steps) => {
                names.extend(steps.iter().filter_map(|step| match &step.kind {
                    StepKind::Method(call) => call.function.impure_name(),
                    _ => None,
                }))
            }
            _ => {}
        });
        names
    }

    /// Whether the same variables always give the same value.
    pub fn is_pure(&self) -> bool {
        self.impure_calls().is_empty()
    }

    fn evaluate_within(&self, scope: &dyn Scope, budget: &mut Budget) -> Outcome {
        Evaluator::new(&self.text, scope, budget).evaluate(&self.root)
    }

    /// Attaches this expression's position to `error`.
    fn blame(&self, error: EvalError) -> EvalError {
        error.at(&self.text, self.root.range.clone())
    }

    fn part(&self, node: &Node) -> Expression {
        Self { text: self.text.clone(), root: node.clone().into() }
    }
}
