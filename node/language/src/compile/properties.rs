//! Finds properties that are read, or correlated by, but that no message can have.
//!
//! A property may be set further down than it is read, so the check comes last.

use indexmap::IndexSet;

use super::expressions::Use;
use super::report::Report;
use super::span::Span;
use crate::Name;

const BUILT_IN: [&str; 8] = [
    "Port",
    "ReceivedAt",
    "FileName",
    "ErrorType",
    "ErrorCode",
    "ErrorDescription",
    "FailedPort",
    "FailedType",
];

#[derive(Default)]
pub(super) struct Properties {
    given: IndexSet<Name>,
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
    }

    fn expect(&self, name: &str, span: impl FnOnce() -> Span, report: &mut Report) {
        if self.given.contains(name) || BUILT_IN.contains(&name) || report.is_full() {
            return;
        }
        let help = match report.closest(name, self.given.iter().map(|it| &**it).chain(BUILT_IN)) {
            Some(closest) => format!("did you mean \"{closest}\"?"),
            None => "add it to a message type's `promote`, or to a construct's `properties`".into(),
        };
        report
            .error(&span(), format!("nothing promotes or sets a property named \"{name}\""))
            .help(help);
    }
}
