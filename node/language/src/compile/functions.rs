//! `functions`. Each is compiled after those that it calls, so none can call itself.

use std::sync::Arc;

use indexmap::IndexMap;

use super::Compiler;
use super::expressions::{Place, Uses};
use super::fields::Fields;
use super::grammar::{Grammar, Shape, optional, required};
use super::yaml::Entry;
use crate::expression::{NamedFunction, is_built_in};
use crate::{Expression, Name};

/// How many functions may call one another in a row.
const DEPTH_MAX: usize = 64;

pub(super) static FUNCTION: Grammar = Grammar {
    noun: "a function",
    keys: &[&[
        optional("parameters", Shape::List(&Shape::Name), "the names of its arguments, in order"),
        required("return", Shape::Expression, "its result, over those, `settings` and `tables`"),
    ]],
};

impl Compiler<'_> {
    pub(super) fn functions(&mut self, root: &Fields) {
        let all = IndexMap::from_iter(root.entries("functions").map(|it| (&*it.name, it)));
        let mut depths = IndexMap::new();
        all.values().for_each(|entry| _ = self.function(entry, &all, &mut depths, 0));
    }

    /// Returns how long a chain of calls it may start. `depths` has `None` for those that are being
    /// compiled.
    fn function(
        &mut self,
        entry: &Entry,
        all: &IndexMap<&str, &Entry>,
        depths: &mut IndexMap<Name, Option<usize>>,
        callers: usize,
    ) -> Option<usize> {
        if let Some(depth) = depths.get(&entry.name) {
            return *depth;
        }
        depths.insert(entry.name.clone(), None);
        self.check_function_name(entry);
        let fields = self.fields(&entry.value, &FUNCTION);
        let parameters = self.function_parameters(&fields);
        // Calls are checked against this, whatever becomes of its expression.
        self.define(entry, &parameters, None);
        let text = fields.get("return").and_then(|it| it.text()).map_or("", |it| it);
        let mut depth = 1;
        for callee in Expression::called_names(text).iter().filter_map(|name| all.get(name)) {
            let below = if callers < DEPTH_MAX {
                self.function(callee, all, depths, callers + 1)
            } else {
                Some(DEPTH_MAX)
            };
            let Some(below) = below else {
                let through = if callee.name == entry.name {
                    String::new()
                } else {
                    format!(", by way of {}()", callee.name)
                };
                self.report
                    .error(&entry.key, format!("{}() calls itself{through}", entry.name))
                    .help("a function cannot repeat; use a macro such as map(), or a `while` step");
                continue;
            };
            depth = depth.max(below + 1);
        }
        if depth == DEPTH_MAX + 1 {
            self.report
                .error(&entry.key, format!("functions call one another over {DEPTH_MAX} deep"));
        }
        let mut uses = Uses::default();
        let result = fields.get("return").and_then(|node| self.expression(node, &mut uses));
        uses.reads.retain(|it| {
            !parameters.contains(&it.read.variable) && !fields.is_damaged("parameters")
        });
        self.confine(uses, Place::Function);
        self.define(entry, &parameters, result.filter(|_| depth <= DEPTH_MAX));
        depths.insert(entry.name.clone(), Some(depth));
        Some(depth)
    }

    fn define(&mut self, entry: &Entry, parameters: &[Name], result: Option<Expression>) {
        let function = NamedFunction {
            parameters: parameters.into(),
            result,
            settings: self.settings.clone(),
        };
        self.definitions.functions.insert(entry.name.clone(), Arc::new(function));
    }

    fn check_function_name(&mut self, Entry { name, key, .. }: &Entry) {
        if is_built_in(name) {
            self.report
                .deploy_error(key, format!("{name}() is built in"))
                .help("choose another name");
        } else if Expression::called_names(&format!("{name}(")) != [&**name] {
            self.report
                .error(key, format!("\"{name}\" cannot be the name of a function"))
                .help("use letters, digits and `_`, starting with a letter");
        }
    }

    fn function_parameters(&mut self, fields: &Fields) -> Vec<Name> {
        let mut parameters = Vec::new();
        for (name, span) in fields.names("parameters") {
            self.check_variable_name(name, span);
            if parameters.contains(name) {
                self.report.error(span, format!("\"{name}\" is a parameter already"));
            }
            parameters.push(name.clone());
        }
        parameters
    }
}
