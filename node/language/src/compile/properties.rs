//! Finds properties that are read, or correlated by, but that no message can have.
//!
//! A property may be set further down than it is read, so the check comes last.

use indexmap::IndexSet;

use super::expressions::Use;
use super::report::Report;
use super::span::Span;
use crate::Name;
use crate::message::built_in_properties as built_in;

#[derive(Default)]
pub(super) struct Properties {
    /// Those that a type promotes, or a `construct` sets.
    pub given: IndexSet<Name>,
    constructed: IndexSet<Name>,
    /// A type, and a property that it does not promote but that a `receive` correlates it by.
    pub unpromoted: Vec<(Name, Name, Span)>,
    /// Reads of a message's `properties`.
    pub reads: Vec<Use>,
    /// Those that a correlation's `by` names.
    pub correlated: Vec<(Name, Span)>,
    /// Messages come in from another application or a broker, and a `construct` can copy their properties.
    pub foreign: bool,
    /// A `promote` or `properties` was lost to an error.
    pub incomplete: bool,
}

impl Properties {
    /// A `construct` or a map makes this type, and may give it any property.
    pub(super) fn note_constructed(&mut self, type_name: &Name) {
        self.constructed.insert(type_name.clone());
    }

    pub(super) fn check(&self, report: &mut Report) {
        if self.foreign || self.incomplete {
            return;
        }
        for used in &self.reads {
            if let Some(name) = used.read.path.get(1) {
                self.expect(name, || used.span_of(name), report);
            }
        }
        for (name, span) in &self.correlated {
            self.expect(name, || span.clone(), report);
        }
        for (type_name, property, span) in &self.unpromoted {
            if self.given.contains(property) && !self.constructed.contains(type_name) {
                let message =
                    format!("{type_name} does not promote {property}, so it cannot be correlated");
                report.warning(span, message).help(format!("add {property} to its `promote`"));
            }
        }
    }

    fn expect(&self, name: &str, span: impl FnOnce() -> Span, report: &mut Report) {
        if self.given.contains(name) || built_in().any(|it| it == name) || report.is_full() {
            return;
        }
        let hint = report.hint(name, self.given.iter().map(|it| &**it).chain(built_in()));
        let help = "add it to a message type's `promote`, or to a construct's `properties`";
        report
            .error(&span(), format!("nothing promotes or sets a property named \"{name}\""))
            .help(hint.as_deref().unwrap_or(help));
    }
}
