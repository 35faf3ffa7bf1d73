//! The functions that have been made of methods.

use indexmap::IndexMap;

use crate::names::{Names, identifier};
use crate::yaml::{Mapping, Yaml};

/// An application's functions. Maps that have the same code share one.
#[derive(Clone, Default)]
pub(crate) struct Functions {
    /// By the method's name, the parameters and the expression.
    names: IndexMap<(String, Vec<String>, String), String>,
}

impl Functions {
    pub(super) fn add(&mut self, method: &str, parameters: Vec<String>, result: String) -> String {
        let mut taken = Names::default();
        let mut name = identifier(method);
        if fermata_language::is_built_in(&name) {
            name += "_";
        }
        self.names.values().for_each(|it| drop(taken.take(&[it])));
        self.names
            .entry((method.into(), parameters, result))
            .or_insert_with(|| taken.take(&[&name]))
            .clone()
    }

    /// In the order in which they were added.
    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.names.values()
    }

    pub(crate) fn yaml(&self) -> Mapping {
        let entry = |((_, parameters, result), name): (&(_, Vec<String>, String), &String)| {
            let function = Mapping::of("parameters", Yaml::list(parameters)).with("return", result);
            (name.clone(), Yaml::from(function).tagged(format!("function {name}")))
        };
        Mapping(self.names.iter().map(entry).collect())
    }
}
