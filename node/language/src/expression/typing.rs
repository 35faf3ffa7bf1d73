//! What can be known of a condition's types before it runs.

use std::ops::Range;

use super::tree::{Comparison, Kind, Node, Operator, StepKind};
use super::{Expression, Outcome};
use crate::{Bindings, Decimal, Limits, Map, Name, Value};

/// The types that `check` can tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Number,
    String,
    Bool,
}

impl Type {
    pub(crate) fn of(value: &Value) -> Option<Self> {
        match value.type_name() {
            "int" | "decimal" => Some(Self::Number),
            "bool" => Some(Self::Bool),
            _ => matches!(value, Value::String(_)).then_some(Self::String),
        }
    }

    fn of_function(name: &str) -> Option<Self> {
        match name {
            "int" | "uint" | "decimal" | "size" | "round" | "floor" | "ceil" | "trunc" => {
                Some(Self::Number)
            }
            "string" | "lower" | "upper" | "substring" | "join" | "format" => Some(Self::String),
            "bool" | "contains" | "startsWith" | "endsWith" | "matches" => Some(Self::Bool),
            _ => None,
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Number => "a number",
            Self::String => "a string",
            Self::Bool => "true or false",
        }
    }
}

/// A mistake in a condition.
pub(crate) struct Finding {
    /// Bytes of the text that was parsed.
    pub(crate) range: Range<usize>,
    /// It fails whenever it is evaluated.
    pub(crate) is_certain: bool,
    pub(crate) message: String,
    pub(crate) help: Option<&'static str>,
}

/// The types and settings that are known at an expression's place.
pub(crate) struct Typing<'a> {
    pub(crate) settings: &'a Map,
    /// The type of what a variable holds at a path, such as `message` at `properties.Amount`.
    pub(crate) variables: &'a dyn Fn(&str, &[Name]) -> Option<Type>,
    pub(crate) limits: &'a Limits,
}

const CONVERT: &str = "write a number without quotes, or convert with decimal() or string()";

impl Typing<'_> {
    pub(crate) fn type_of(&self, expression: &Expression) -> Option<Type> {
        if let Some(value) = expression.fold(self.settings, self.limits) {
            return Type::of(&value.ok()?);
        }
        match &expression.root.kind {
            Kind::Not(_) | Kind::And(_) | Kind::Or(_) | Kind::Has(_) => Some(Type::Bool),
            Kind::Call(call) => Type::of_function(call.function.name),
            Kind::Path(_, steps) => match &steps.last()?.kind {
                StepKind::Method(call) => Type::of_function(call.function.name),
                _ => {
                    let whole = &expression.root.range;
                    let read = expression.reads().into_iter().find(|it| it.range == *whole)?;
                    (self.variables)(&read.variable, &read.path)
                }
            },
            _ => None,
        }
    }

    pub(crate) fn check(&self, condition: &Expression, findings: &mut Vec<Finding>) {
        let mut found = |is_certain, message, help| {
            findings.push(Finding {
                range: condition.root.range.clone(),
                is_certain,
                message,
                help,
            })
        };
        if let Some(Err(error)) = condition.fold(self.settings, self.limits) {
            return found(!error.is_absent(), error.to_string(), None);
        }
        if let Some(other @ (Type::Number | Type::String)) = self.type_of(condition) {
            let message = format!("this is {}, and not a condition", other.noun());
            return found(true, message, Some("compare it with something"));
        }
        match &condition.root.kind {
            Kind::Not(operand) => self.check(&condition.part(operand), findings),
            Kind::And(terms) => self.check_terms(condition, terms, false, findings),
            Kind::Or(terms) => self.check_terms(condition, terms, true, findings),
            Kind::Chain(left, rest) => {
                if let [(Operator::Compare(comparison), right)] = &rest[..] {
                    let sides = [condition.part(left), condition.part(right)];
                    if let Some((is_certain, message)) = self.compare(*comparison, &sides) {
                        found(is_certain, message, Some(CONVERT));
                    }
                }
            }
            _ => {}
        }
    }

    /// Checks the terms of `&&` or `||`. If the settings alone give one the `decisive` value,
    /// errors in the others can never show.
    fn check_terms(
        &self,
        whole: &Expression,
        terms: &[Node],
        decisive: bool,
        findings: &mut Vec<Finding>,
    ) {
        let terms: Vec<_> = terms.iter().map(|term| whole.part(term)).collect();
        let mut values = terms.iter().filter_map(|it| it.fold(self.settings, self.limits)?.ok());
        if !values.any(|value| value == Value::Bool(decisive)) {
            terms.iter().for_each(|term| self.check(term, findings));
        }
    }

    fn compare(&self, comparison: Comparison, sides: &[Expression; 2]) -> Option<(bool, String)> {
        let is_order =
            !matches!(comparison, Comparison::Equal | Comparison::NotEqual | Comparison::In);
        let [left, right] = sides;
        match (self.type_of(left), self.type_of(right)) {
            (Some(a), Some(b)) if a != b && comparison != Comparison::In => {
                let outcome = if is_order { "have no order" } else { "are never equal" };
                let (left, right, a, b) = (left.source(), right.source(), a.noun(), b.noun());
                Some((is_order, format!("{left} is {a} and {right} is {b}, so they {outcome}")))
            }
            (None, _) | (_, None) if is_order => sides.iter().find_map(|side| {
                let Value::String(text) = side.fold(self.settings, self.limits)?.ok()? else {
                    return None;
                };
                let message = format!("{} is a string, and not the number {text}", side.source());
                text.parse::<Decimal>().is_ok().then_some((false, message))
            }),
            _ => None,
        }
    }
}

impl Expression {
    /// Its value, if the settings alone decide that.
    pub(crate) fn fold(&self, settings: &Map, limits: &Limits) -> Option<Outcome> {
        let mut is_constant = self.is_pure();
        self.root.visit(&mut |node| match &node.kind {
            Kind::Variable(name) => is_constant &= &**name == "settings",
            // It may belong to a macro around this part.
            Kind::Local(_) => is_constant = false,
            _ => {}
        });
        let settings = [("settings", Value::Map(settings.clone()))];
        is_constant.then(|| self.evaluate(&Bindings(&settings), limits))
    }

    /// The name that each `secret()` in it is given, or `None` if that is not known until it runs.
    pub(crate) fn secrets(&self, settings: &Map, limits: &Limits) -> Vec<Option<Name>> {
        let mut names = Vec::new();
        self.root.visit(&mut |node| match &node.kind {
            Kind::Call(call) if call.function.name == "secret" => {
                let name = self.part(&call.arguments[0]).fold(settings, limits);
                names.push(name.and_then(|it| it.ok()?.to_text().ok()));
            }
            _ => {}
        });
        // The rest are written as methods, as in `name.secret()`.
        names.resize(self.impure_calls().iter().filter(|it| **it == "secret").count(), None);
        names
    }
}
