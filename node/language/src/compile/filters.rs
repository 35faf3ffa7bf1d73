//! Finds filters that cannot be evaluated, such as one that orders a number against a string.
//!
//! A property may be set further down than a filter reads it, so the check comes last.

use std::collections::HashMap;

use super::Compiler;
use super::yaml::Node;
use crate::expression::{Finding, Type, Typing};
use crate::{Action, Application, Assigned, Assignment, Expression, Name, Template};

pub(super) struct Filter {
    pub(super) node: Node,
    pub(super) expression: Expression,
}

impl Compiler<'_> {
    pub(super) fn check_filters(&mut self, application: &Application) {
        let properties = self.property_types(application);
        let variables = |variable: &str, path: &[Name]| match (variable, path) {
            ("message", [field]) if ["id", "type", "application"].contains(&&**field) => {
                Some(Type::String)
            }
            ("message", [field, name]) if &**field == "properties" => *properties.get(name)?,
            _ => None,
        };
        let settings = &application.settings;
        let typing = Typing { settings, variables: &variables, limits: self.limits };
        for Filter { node, expression } in &self.filters {
            // A setting that is missing has been reported.
            let reads = expression.reads().into_iter().filter(|it| &*it.variable == "settings");
            if reads.flat_map(|it| it.path.into_iter().next()).any(|it| settings.get(&it).is_none())
            {
                continue;
            }
            let mut findings = Vec::new();
            typing.check(expression, &mut findings);
            for Finding { range, is_certain, message, help } in findings {
                let span = node.locate(&range);
                match is_certain {
                    true => self.report.deploy_error(&span, message).maybe_help(help),
                    false => self.report.warning(&span, message).maybe_help(help),
                };
            }
        }
    }

    /// A property has a known type if all that promotes or sets it agrees on one.
    fn property_types(&self, application: &Application) -> HashMap<Name, Option<Type>> {
        let mut types = HashMap::new();
        if self.properties.foreign || self.properties.incomplete {
            return types;
        }
        let settings = &application.settings;
        let typing = Typing { settings, variables: &|_, _| None, limits: self.limits };
        let mut note = |name: &Name, found: Option<Type>| {
            let known = types.entry(name.clone()).or_insert(found);
            *known = known.filter(|_| *known == found);
        };
        for name in ["Port", "FileName", "BatchId"] {
            note(&name.into(), Some(Type::String));
        }
        for name in ["BatchIndex", "BatchSize"] {
            note(&name.into(), Some(Type::Number));
        }
        for (name, expression) in application.types.values().flat_map(|it| &it.promote) {
            note(name, typing.type_of(expression));
        }
        for step in application.orchestrations.values().flat_map(|it| &it.steps) {
            if let Action::Set(all) = &step.action {
                for Assignment { part, value, .. } in all {
                    match (part, value) {
                        (Assigned::Property(name), _) => note(name, None),
                        (Assigned::Properties, Template::Map(each)) => {
                            each.iter().for_each(|it| note(&it.0, None))
                        }
                        _ => {}
                    }
                }
            }
            let Action::Construct(construct) = &step.action else { continue };
            for (name, value) in &construct.properties {
                match value {
                    Template::Constant(value) => note(name, Type::of(value)),
                    Template::Expression(expression) => note(name, typing.type_of(expression)),
                    _ => note(name, None),
                }
            }
        }
        types
    }
}
