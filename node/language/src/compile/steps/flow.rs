//! Which variables may have been assigned, and which correlations initialized, at each step.
//!
//! Invariant: a use is reported only if no path through the orchestration assigns or initializes it
//! first.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use crate::compile::Compiler;
use crate::compile::expressions::Use;
use crate::compile::paths::Origin;
use crate::compile::span::Span;
use crate::{Expression, Name};

/// What a variable is known to hold. If it is assigned several times, the greatest variant applies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Holds {
    OwnMessage,
    /// Perhaps another application's.
    AnyMessage,
    Anything,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Fact {
    Assigned(Name),
    Initialized(Name),
    /// An error has hidden which correlation it was.
    InitializedUnknown,
    /// An error has hidden what happened.
    Anything,
}

enum Need {
    Variable(Use),
    Correlation(Name, Span),
}

#[derive(Default)]
pub(super) struct Flow {
    /// What is true on some path to the current step, in the order in which it was found.
    facts: IndexSet<Fact>,
    unmet: Vec<Need>,
    variables: IndexMap<Name, Holds>,
    /// `None` for a variable that may hold anything.
    origins: HashMap<Name, Option<Origin>>,
    /// Reads that select a field, to be checked once every assignment is known.
    selections: Vec<Use>,
    /// Every variable that is read, as often as it is.
    read: Vec<Name>,
    lost_track: bool,
}

/// A point to which a branch or a loop comes back.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    facts: usize,
    unmet: usize,
    read: usize,
}

impl Flow {
    pub(super) fn assign(&mut self, name: &Name, holds: Holds, origin: Option<Origin>) {
        let origin = origin.filter(|it| !it.types.is_empty());
        let known = self.origins.entry(name.clone()).or_insert_with(|| origin.clone());
        *known = known.take().zip(origin).filter(|(a, b)| a.fields == b.fields).map(|(a, b)| {
            let types = IndexSet::<_>::from_iter(a.types.into_iter().chain(b.types));
            Origin { types: types.into_iter().collect(), ..a }
        });
        self.facts.insert(Fact::Assigned(name.clone()));
        let known = self.variables.entry(name.clone()).or_insert(holds);
        *known = holds.max(*known);
    }

    pub(super) fn origin(&self, variable: &str) -> Option<Origin> {
        self.origins.get(variable).filter(|_| !self.lost_track)?.clone()
    }

    /// That of what an expression selects, or of each of its items.
    pub(super) fn origin_of(&self, expression: &Expression) -> Option<Origin> {
        let (variable, fields) = expression.origin()?;
        let whole = self.origin(&variable)?;
        Some(Origin { fields: [whole.fields, fields].concat(), ..whole })
    }

    /// Ends the variables of a scope that began at `start`. Those that they have hidden go on.
    pub(super) fn forget(&mut self, start: Mark, names: impl Iterator<Item = Name>) {
        for fact in names.map(Fact::Assigned) {
            if self.facts.get_index_of(&fact).is_some_and(|index| index >= start.facts) {
                self.facts.shift_remove(&fact);
            }
        }
    }

    pub(super) fn initialize(&mut self, correlation: &Name) {
        self.facts.insert(Fact::Initialized(correlation.clone()));
    }

    pub(super) fn initialize_unknown(&mut self) {
        self.facts.insert(Fact::InitializedUnknown);
    }

    /// `name` stood under an unknown key, which may have been meant as `as` or `initialize`.
    pub(super) fn assume_assigned(&mut self, name: &Name) {
        self.facts.extend([Fact::Assigned(name.clone()), Fact::Initialized(name.clone())]);
    }

    pub(super) fn lose_track(&mut self) {
        self.facts.insert(Fact::Anything);
        self.lost_track = true;
    }

    pub(super) fn read(&mut self, reads: Vec<Use>) {
        for used in reads {
            self.read.push(used.read.variable.clone());
            if !used.read.path.is_empty() {
                self.selections.push(used.clone());
            }
            if &*used.read.variable != "instance" {
                self.need(Need::Variable(used));
            }
        }
    }

    pub(super) fn follow(&mut self, correlation: &Name, span: &Span) {
        self.need(Need::Correlation(correlation.clone(), span.clone()));
    }

    fn need(&mut self, need: Need) {
        let fact = match &need {
            Need::Variable(used) => Fact::Assigned(used.read.variable.clone()),
            Need::Correlation(..) if self.facts.contains(&Fact::InitializedUnknown) => return,
            Need::Correlation(name, _) => Fact::Initialized(name.clone()),
        };
        if !self.facts.contains(&fact) && !self.facts.contains(&Fact::Anything) {
            self.unmet.push(need);
        }
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { facts: self.facts.len(), unmet: self.unmet.len(), read: self.read.len() }
    }

    pub(super) fn read_since(&self, start: Mark) -> Vec<Name> {
        let names = self.read[start.read..].iter().filter(|name| &***name != "instance");
        names.cloned().collect::<IndexSet<_>>().into_iter().collect()
    }

    pub(super) fn is_variable(&self, name: &str) -> bool {
        self.variables.contains_key(name)
    }

    pub(super) fn into_variables(self) -> IndexSet<Name> {
        self.variables.into_keys().collect()
    }

    /// Sets aside what a branch has done since `start`, which its siblings do not see.
    pub(super) fn end_branch(&mut self, start: Mark) -> Vec<Fact> {
        self.facts.drain(start.facts..).collect()
    }

    /// After the last branch, any of them may have run.
    pub(super) fn join(&mut self, branches: Vec<Fact>) {
        self.facts.extend(branches);
    }

    /// A loop's later iterations see all that its first has done.
    pub(super) fn end_loop(&mut self, start: Mark) {
        for need in self.unmet.split_off(start.unmet) {
            self.need(need);
        }
    }

    pub(super) fn check(&self, compiler: &mut Compiler<'_>) {
        let mut reported = HashSet::new();
        for need in &self.unmet {
            match need {
                _ if compiler.report.is_full() => return,
                Need::Variable(used) if reported.insert(&used.read.variable) => {
                    self.report_unassigned(used, compiler);
                }
                Need::Variable(_) => {}
                Need::Correlation(name, span) => {
                    let message =
                        format!("nothing initializes \"{name}\" before this step follows it");
                    compiler
                        .report
                        .error(span, message)
                        .help(format!("add `initialize: {name}` to an earlier step"));
                }
            }
        }
        for used in &self.selections {
            let field = &used.read.path[0];
            match (&*used.read.variable, self.variables.get(&used.read.variable)) {
                ("instance", None) if &**field != "id" && !compiler.report.is_full() => {
                    let message = format!("`instance` has no field \"{field}\"");
                    compiler.report.error(&used.span_of(field), message).help("it has only `id`");
                }
                (_, Some(&holds)) if holds != Holds::Anything && !self.lost_track => {
                    compiler.check_message_read(used, holds == Holds::AnyMessage);
                }
                _ => {}
            }
        }
    }

    fn report_unassigned(&self, used: &Use, compiler: &mut Compiler<'_>) {
        let name = &used.read.variable;
        let (message, help) = if self.variables.contains_key(name) {
            let help = "assign it in an earlier step, or give it a first value under `variables`; \
                        what a `for_each` assigns first belongs to one iteration, and a scope's `variables` to it";
            (format!("\"{name}\" is read before anything assigns it"), help.into())
        } else {
            let assigned = self.facts.iter().filter_map(|fact| match fact {
                Fact::Assigned(name) => Some(&**name),
                _ => None,
            });
            let hint = compiler.report.hint(name, assigned.chain(["settings", "instance"]));
            let help = hint.unwrap_or_else(|| match compiler.setting_names.contains(name) {
                true => format!("did you mean \"settings.{name}\"?"),
                false => "create it with `as`, `set` or `variables`".into(),
            });
            (format!("no variable named \"{name}\""), help)
        };
        compiler.report.error(&used.span(), message).help(help);
    }
}
