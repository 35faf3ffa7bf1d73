//! What orchestrations need to know of each other, whichever is written first.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::names::Declared;
use super::report::Report;
use super::span::Span;
use super::yaml::Entry;
use crate::{Action, Name, Orchestration};

#[derive(Default)]
pub(super) struct Calls {
    parameters: HashMap<Name, Vec<Name>>,
    /// Calls from inside atomic scopes.
    atomic: Vec<(Name, Span)>,
}

impl Calls {
    pub(super) fn declare(&mut self, orchestration: &Entry) {
        if let Some(list) = orchestration.value.entries().find(|it| &*it.name == "parameters") {
            let names = list.value.items().iter().filter_map(|item| item.text().cloned());
            self.parameters.insert(orchestration.name.clone(), names.collect());
        }
    }

    /// `None` if a message activates it.
    pub(super) fn parameters(&self, orchestration: &str) -> Option<Declared> {
        let mut declared = Declared::new("parameter", "parameters");
        self.parameters.get(orchestration)?.iter().for_each(|name| declared.insert(name));
        Some(declared)
    }

    pub(super) fn note_atomic(&mut self, callee: &Name, span: &Span) {
        self.atomic.push((callee.clone(), span.clone()));
    }

    /// Works out which orchestrations reply, and reports an atomic scope's call that may wait.
    pub(super) fn resolve(&self, all: &mut IndexMap<Name, Orchestration>, report: &mut Report) {
        let waiting = leading_to(all, Action::can_wait, false);
        for (callee, span) in self.atomic.iter().filter(|(callee, _)| waiting.contains(callee)) {
            report
                .error(span, format!("an atomic scope cannot wait, but \"{callee}\" can"))
                .help("`start` it instead, or move the call out of the scope");
        }
        for name in leading_to(all, |action| matches!(action, Action::Reply(_)), true) {
            all[&name].replies = true;
        }
    }
}

/// The orchestrations with a step that passes `test`, and all that call those at any depth.
fn leading_to(
    all: &IndexMap<Name, Orchestration>,
    test: impl Fn(&Action) -> bool,
    through_starts: bool,
) -> HashSet<Name> {
    let (mut callers, mut unvisited) = (HashMap::<&Name, Vec<&Name>>::new(), Vec::new());
    for (name, orchestration) in all {
        for action in orchestration.steps.iter().map(|step| &step.action) {
            match action {
                action if let Some(callee) = action.callee() => {
                    callers.entry(callee).or_default().push(name)
                }
                Action::Start(it) if through_starts && it.application.is_none() => {
                    callers.entry(&it.orchestration).or_default().push(name)
                }
                _ if test(action) => unvisited.push(name),
                _ => {}
            }
        }
    }
    let mut found = HashSet::new();
    while let Some(name) = unvisited.pop() {
        found.insert(name.clone());
        unvisited.extend(callers.remove(name).unwrap_or_default());
    }
    found
}
