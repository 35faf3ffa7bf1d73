//! Finds types of fault that are caught or retried, but that nothing raises.

use indexmap::IndexSet;

use super::fields::Fields;
use super::report::Report;
use super::span::Span;
use crate::Name;

const BUILT_IN: [&str; 10] = [
    "CallFailed",
    "DeliveryFailed",
    "DeliveryInDoubt",
    "SoapFault",
    "Timeout",
    "RuleError",
    "ExpressionError",
    "InvalidMessage",
    "RetryTransaction",
    "LimitExceeded",
];

#[derive(Default)]
pub(super) struct Faults {
    thrown: IndexSet<Name>,
    /// Some `throw` computes its type of fault, so any type may be raised.
    is_open: bool,
    expected: Vec<(Name, Span)>,
}

impl Faults {
    pub(super) fn note_thrown(&mut self, name: Option<Name>) {
        self.is_open |= name.is_none();
        self.thrown.extend(name);
    }

    /// The types under `key`.
    pub(super) fn expect(&mut self, fields: &Fields, key: &str) -> Vec<Name> {
        self.expected.extend(fields.names(key).map(|(name, span)| (name.clone(), span.clone())));
        fields.names(key).map(|(name, _)| name.clone()).collect()
    }

    pub(super) fn check(&self, report: &mut Report) {
        let is_known = |name: &str| BUILT_IN.contains(&name) || self.thrown.contains(name);
        for (name, span) in self.expected.iter().filter(|(name, _)| !is_known(name)) {
            let known = self.thrown.iter().map(|it| &**it).chain(BUILT_IN);
            if !self.is_open || report.closest(name, known.clone()).is_some() {
                let help = report.suggest(name, known);
                report
                    .warning(span, format!("nothing throws a fault named \"{name}\""))
                    .maybe_help(help);
            }
        }
    }
}
