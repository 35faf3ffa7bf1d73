//! The table of functions. Any of them can be called as `f(a, b)` or as `a.f(b)`.
//!
//! The parser has checked the number of arguments. A body pays for its own work, mostly by taking
//! its arguments through [`Call`].

mod collections;
mod conversions;
mod digests;
mod documents;
mod dotnet;
mod format;
mod layouts;
mod numbers;
mod patterns;
mod strings;
mod time;
mod xpath;

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::budget::Budget;
use super::optional::UNWRAPS;
use super::tree::{MACROS, Prepared};
use super::{Outcome, Scope};
use crate::value::OffsetDateTime;
use crate::{List, Value};

const TOPICS: [&[Function]; 11] = [
    collections::FUNCTIONS,
    conversions::FUNCTIONS,
    digests::FUNCTIONS,
    documents::FUNCTIONS,
    dotnet::FUNCTIONS,
    format::FUNCTIONS,
    numbers::FUNCTIONS,
    patterns::FUNCTIONS,
    strings::FUNCTIONS,
    time::FUNCTIONS,
    xpath::FUNCTIONS,
];

#[derive(Debug)]
pub(super) struct Function {
    pub(super) name: &'static str,
    /// Counts the receiver of a method.
    pub(super) arity: RangeInclusive<usize>,
    /// Shown to someone who called it wrongly.
    pub(super) usage: &'static str,
    pub(super) body: fn(&mut Call) -> Outcome,
}

const fn function(
    name: &'static str,
    arity: RangeInclusive<usize>,
    usage: &'static str,
    body: fn(&mut Call) -> Outcome,
) -> Function {
    Function { name, arity, usage, body }
}

/// Stands for any of the application's own.
pub(super) static NAMED: Function = function("", 0..=usize::MAX, "", |call| match call.prepared {
    Some(Prepared::Named(named)) => named.call_within(call.arguments, call.budget),
    _ => unreachable!("the parser prepares every call"),
});

impl Function {
    pub(super) fn impure_name(&self) -> Option<&'static str> {
        matches!(self.name, "now" | "uuid" | "secret").then_some(self.name)
    }

    /// Whether its second argument is a regular expression.
    pub(super) fn takes_pattern(&self) -> bool {
        patterns::FUNCTIONS.iter().any(|function| function.name == self.name)
    }
}

/// Other names for the same functions, mostly those of CEL's extension libraries.
const ALIASES: [(&str, &str); 12] = [
    ("double", "decimal"),
    ("lists.range", "range"),
    ("math.abs", "abs"),
    ("math.ceil", "ceil"),
    ("math.floor", "floor"),
    ("math.greatest", "max"),
    ("math.least", "min"),
    ("math.round", "round"),
    ("math.sign", "sign"),
    ("math.trunc", "trunc"),
    ("optional.of", "dyn"),
    ("strings.quote", "quote"),
];

pub(super) fn find(name: &str) -> Option<&'static Function> {
    let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, name)| name);
    TOPICS.into_iter().flatten().find(|function| function.name == name)
}

/// Whether an application cannot give this name to a function of its own.
pub fn is_built_in(name: &str) -> bool {
    let macros = MACROS.iter().map(|(name, _)| *name);
    find(name).is_some() || macros.chain(UNWRAPS).chain(["has"]).any(|it| it == name)
}

pub(super) fn names<'a>() -> impl Iterator<Item = &'a str> {
    TOPICS.into_iter().flatten().map(|function| function.name)
}

/// One call of a function.
pub(super) struct Call<'a, 'l> {
    pub(super) arguments: &'a [Value],
    pub(super) prepared: Option<&'a Prepared>,
    pub(super) scope: &'a dyn Scope,
    pub(super) budget: &'a mut Budget<'l>,
}

impl Call<'_, '_> {
    /// An argument as a single value, with one reading of it paid for.
    fn single(&mut self, index: usize) -> Outcome {
        Ok(self.budget.read(&self.arguments[index])?.into_owned())
    }

    fn string(&mut self, index: usize) -> Outcome<Arc<str>> {
        match self.single(index)? {
            Value::String(text) | Value::Text(text, _) => Ok(text.shared().clone()),
            other => Err(other.mismatch("a string; convert it with string()")),
        }
    }

    fn int(&mut self, index: usize) -> Outcome<i64> {
        self.single(index)?.to_int()
    }

    fn timestamp(&mut self, index: usize) -> Outcome<OffsetDateTime> {
        self.single(index)?.to_timestamp()
    }

    fn list(&mut self, index: usize) -> Outcome<List> {
        self.budget.items(&self.arguments[index])
    }

    /// An argument that may be left out.
    fn optional<T>(
        &mut self,
        index: usize,
        read: fn(&mut Self, usize) -> Outcome<T>,
    ) -> Outcome<Option<T>> {
        (index < self.arguments.len()).then(|| read(self, index)).transpose()
    }

    /// Pays for a new string that is no more than a few times longer than the arguments.
    fn new_string(&mut self, text: &str) -> Outcome {
        self.budget.allocate(text.len())?;
        Ok(text.into())
    }

    fn new_list(&mut self, items: impl ExactSizeIterator<Item = Value>) -> Outcome {
        self.budget.allocate_items(items.len())?;
        self.budget.admit(items.collect::<List>())
    }
}

fn count(count: usize) -> Value {
    Value::Int(count as i64)
}

#[cfg(test)]
mod tests {
    use super::{ALIASES, names};

    #[test]
    fn the_reference_names_every_function() {
        let reference = include_str!("../../../../../docs/expressions.md");
        let documented = |name: &str| {
            [format!("`{name}("), format!(".{name}("), format!("`{name}`")]
                .iter()
                .any(|mention| reference.contains(mention))
        };
        let all = names().chain(ALIASES.map(|(alias, _)| alias));
        assert_eq!(all.filter(|name| !documented(name)).collect::<Vec<_>>(), [""; 0]);
    }
}
