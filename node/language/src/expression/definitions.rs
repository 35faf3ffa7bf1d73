//! What an application defines for its expressions: prefixes, functions and tables.

use std::sync::Arc;

use indexmap::IndexMap;

use super::budget::Budget;
use super::{Bindings, Expression, Outcome};
use crate::{Limits, Map, Name, Namespaces, Value};

/// An expression's nesting is limited, but that of functions which call each other adds up.
const STACK_BYTES_PER_FUNCTION: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Definitions {
    pub(crate) namespaces: Arc<Namespaces>,
    pub(crate) functions: IndexMap<Name, Arc<NamedFunction>>,
    /// Each is a map from a key to its row.
    pub(crate) tables: Map,
}

/// One of `functions`. Its result depends on its arguments alone.
#[derive(Debug)]
pub(crate) struct NamedFunction {
    pub(crate) parameters: Vec<Name>,
    /// `None` if it has an error, which has been reported.
    pub(crate) result: Option<Expression>,
    pub(crate) settings: Map,
}

impl NamedFunction {
    /// On a budget of its own.
    pub(crate) fn call(&self, arguments: &[Value], limits: &Limits) -> Outcome {
        Budget::run(&Bindings(&[]), limits, |budget| self.call_within(arguments, budget))
    }

    pub(super) fn call_within(&self, arguments: &[Value], budget: &mut Budget) -> Outcome {
        let Some(result) = &self.result else { return Ok(Value::Null) };
        let given = self.parameters.iter().map(|name| &**name).zip(arguments.iter().cloned());
        let variables = Vec::from_iter(given.chain([("settings", self.settings.clone().into())]));
        stacker::maybe_grow(STACK_BYTES_PER_FUNCTION, Limits::STACK_BYTES, || {
            result.evaluate_within(&Bindings(&variables), budget)
        })
    }
}
