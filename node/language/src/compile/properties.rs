//! Finds properties that are read, or correlated by, but that no message can have.
//!
//! A property may be set further down than it is read, so the check comes last.

use indexmap::IndexSet;

use super::expressions::Use;
use super::report::Report;
use super::span::Span;
use crate::Name;
use crate::message::BATCH_PROPERTIES;
use crate::value::FAILURE_PROPERTIES;

const OF_ARRIVAL: [&str; 3] = ["Port", "ReceivedAt", "FileName"];

#[derive(Default)]
pub(super) struct Properties {
    given: IndexSet<Name>,
    constructed: IndexSet<Name>,
    /// Properties that a `receive` correlates by, but that one of its types does not promote.
    unpromoted: Vec<(Name, Name, Span)>,
    reads: Vec<Use>,
    correlated: Vec<(Name, Span)>,
    /// Messages come in from another application, and a `construct` can copy their properties.
    pub foreign: bool,
    /// A `promote` or `properties` was lost to an error.
    pub incomplete: bool,
}

impl Properties {
    /// A type promotes it, or a `construct` sets it.
    pub(super) fn note_given(&mut self, name: &Name) {
        self.given.insert(name.clone());
    }

    pub(super) fn is_given(&self, name: &str) -> bool {
        self.given.contains(name)
    }

    /// A `construct` or a map makes this type, and may give it any property.
    pub(super) fn note_constructed(&mut self, type_name: &Name) {
        self.constructed.insert(type_name.clone());
    }

    pub(super) fn note_unpromoted(&mut self, type_name: &Name, property: &Name, span: &Span) {
        self.unpromoted.push((type_name.clone(), property.clone(), span.clone()));
    }

    /// `used` reads a message's `properties`.
    pub(super) fn note_read(&mut self, used: &Use) {
        self.reads.push(used.clone());
    }

    pub(super) fn note_correlated(&mut self, name: &Name, span: &Span) {
        self.correlated.push((name.clone(), span.clone()));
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
            if self.is_given(property) && !self.constructed.contains(type_name) {
                report
                    .warning(
                        span,
                        format!(
                            "{type_name} does not promote {property}, so it cannot be correlated"
                        ),
                    )
                    .help(format!("add {property} to its `promote`"));
            }
        }
    }

    fn expect(&self, name: &str, span: impl FnOnce() -> Span, report: &mut Report) {
        if self.given.contains(name) || built_in().any(|it| it == name) || report.is_full() {
            return;
        }
        let help = match report.closest(name, self.given.iter().map(|it| &**it).chain(built_in())) {
            Some(closest) => format!("did you mean \"{closest}\"?"),
            None => "add it to a message type's `promote`, or to a construct's `properties`".into(),
        };
        report
            .error(&span(), format!("nothing promotes or sets a property named \"{name}\""))
            .help(help);
    }
}

fn built_in<'a>() -> impl Iterator<Item = &'a str> {
    OF_ARRIVAL.into_iter().chain(BATCH_PROPERTIES).chain(FAILURE_PROPERTIES)
}
