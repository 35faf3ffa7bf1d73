//! Policies: rules that chain forward over facts.
//!
//! Invariant: an activation (a rule, or one item of a rule with `for_each`) is tested again only
//! after something that it reads has changed, so a run costs what it changes.

mod facts;

use std::collections::BTreeSet;

use self::facts::{Path, overlaps};
use crate::document::Step;
use crate::expression::{Nested, Outcome};
use crate::{EvalError, Expression, Fault, Limits, Map, Name, Scope, Template, Value, allowance};

/// Rules may fire this often, and some more times for each item of a `for_each`.
const FIRINGS_MAX: usize = 65_536;
const FIRINGS_PER_ITEM: usize = 8;
/// Putting an activation's facts in scope takes as long as this many units of an allowance.
const BINDING_UNITS: usize = 32;

#[derive(Debug)]
pub struct Policy {
    pub name: Name,
    pub facts: Vec<Name>,
    /// Highest priority first, and then in the order of the source.
    pub(crate) rules: Vec<Rule>,
}

/// Every path here starts with the name of a fact, or of the rule's item.
#[derive(Debug)]
pub(crate) struct Rule {
    pub name: Name,
    pub each: Option<Each>,
    pub when: Option<Expression>,
    pub set: Vec<(Path, Template)>,
    pub halts: bool,
    pub reads: Vec<Path>,
}

#[derive(Debug)]
pub(crate) struct Each {
    pub items: Expression,
    pub variable: Name,
    /// Where the list is among the facts, unless it is computed.
    pub path: Option<Path>,
}

/// The result of a policy.
pub struct Verdict {
    pub facts: Map,
    /// The rules that fired, in order, each with how often it did so in a row.
    pub fired: Vec<(Name, usize)>,
}

/// One rule's activations, by the index of their item. Each is in exactly one set.
#[derive(Default)]
struct Agenda {
    /// `None` until they are needed, and after the list has been replaced.
    items: Option<crate::List>,
    untested: BTreeSet<usize>,
    /// Tested, and their `when` was false.
    unmatched: BTreeSet<usize>,
    fired: BTreeSet<usize>,
}

struct Run<'a> {
    rules: &'a [Rule],
    agendas: Vec<Agenda>,
    facts: Map,
    scope: Nested<'a>,
    limits: &'a Limits,
}

impl Policy {
    /// `host` gives the clock, and is charged for the work.
    pub fn run(
        &self,
        facts: Map,
        settings: &Map,
        host: &dyn Scope,
        limits: &Limits,
    ) -> Result<Verdict, Fault> {
        let fault = |why: String| Fault::new("RuleError", format!("policy {}: {why}", self.name));
        if let Some(missing) = self.facts.iter().find(|name| facts.get(name).is_none()) {
            return Err(fault(format!("it needs the fact {missing}; add it to `facts`")));
        }
        let scope = Nested::new(host, settings);
        let agendas = self.rules.iter().map(|_| Agenda::default()).collect();
        let mut run = Run { rules: &self.rules, agendas, facts, scope, limits };
        let mut fired: Vec<(Name, usize)> = Vec::new();
        for firings in 0.. {
            let Some((index, item)) = run.next_ready().map_err(fault)? else { break };
            let rule = &self.rules[index];
            if firings >= FIRINGS_MAX
                && firings >= FIRINGS_MAX + FIRINGS_PER_ITEM * run.item_count()
            {
                return Err(fault(format!(
                    "its rules have fired {firings} times, and \"{}\" is next; do they keep \
                     changing what each other reads?",
                    rule.name
                )));
            }
            run.fire(index, item).map_err(|error| fault(rule.blame(&error)))?;
            match fired.last_mut() {
                Some((last, count)) if *last == rule.name => *count += 1,
                _ => fired.push((rule.name.clone(), 1)),
            }
            if rule.halts {
                break;
            }
        }
        Ok(Verdict { facts: run.facts, fired })
    }
}

impl Run<'_> {
    /// Of all the rules that have a `for_each`.
    fn item_count(&self) -> usize {
        let of_lists = self.rules.iter().zip(&self.agendas).filter(|(rule, _)| rule.each.is_some());
        of_lists.map(|(_, it)| it.untested.len() + it.unmatched.len() + it.fired.len()).sum()
    }

    /// The first activation that holds and may fire.
    fn next_ready(&mut self) -> Result<Option<(usize, usize)>, String> {
        for (index, rule) in self.rules.iter().enumerate() {
            if let Some(item) = self.ready_item(index).map_err(|error| rule.blame(&error))? {
                return Ok(Some((index, item)));
            }
        }
        Ok(None)
    }

    fn ready_item(&mut self, index: usize) -> Outcome<Option<usize>> {
        let rule = &self.rules[index];
        self.scope.charge(1);
        if self.agendas[index].items.is_none() {
            self.scope.variables = self.facts.clone();
            let items = match &rule.each {
                Some(each) => each.items.evaluate(&self.scope, self.limits)?.items()?,
                None => [Value::Null].into_iter().collect(),
            };
            self.scope.charge(items.len() as u64);
            self.agendas[index].replace_items(items);
        }
        while let Some(item) = self.agendas[index].untested.pop_first() {
            self.bind(index, item)?;
            if rule.when.as_ref().map_or(Ok(true), |when| when.test(&self.scope, self.limits))? {
                return Ok(Some(item));
            }
            self.agendas[index].unmatched.insert(item);
        }
        Ok(None)
    }

    /// Puts the facts in scope, and an activation's item as it is now.
    fn bind(&mut self, index: usize, item: usize) -> Outcome<()> {
        allowance::spend(BINDING_UNITS)?;
        let limit = self.limits.expression_cost;
        if self.scope.spent() > limit {
            let why = format!("the policy needs more work than the cost limit of {limit}");
            return Err(EvalError::new(why));
        }
        self.scope.variables = self.facts.clone();
        if let Some(each) = &self.rules[index].each {
            let path = each.path.as_ref().map(|list| [list, &[Step::Index(item)][..]].concat());
            let listed = || self.agendas[index].items.as_ref()?.get(item).cloned();
            let value = path.and_then(|path| facts::get(&self.facts, &path)).or_else(listed);
            self.scope.variables.insert(each.variable.clone(), value.unwrap_or(Value::Null));
        }
        Ok(())
    }

    fn fire(&mut self, index: usize, item: usize) -> Outcome<()> {
        let rule = &self.rules[index];
        self.agendas[index].fired.insert(item);
        for (path, template) in &rule.set {
            self.bind(index, item)?;
            let value = template.evaluate(&self.scope, self.limits)?;
            let path = rule.among_facts(path, item);
            if facts::set(&mut self.facts, &path, value, self.limits)? {
                for (other, (rule, agenda)) in self.rules.iter().zip(&mut self.agendas).enumerate()
                {
                    agenda.notice(rule, &path, other != index);
                }
                self.scope.charge(self.rules.len() as u64);
            }
        }
        Ok(())
    }
}

impl Rule {
    fn blame(&self, error: &EvalError) -> String {
        format!("rule \"{}\": {error}", self.name)
    }

    /// The rest of a path that starts with the rule's item.
    fn within_item<'p>(&self, path: &'p [Step]) -> Option<&'p [Step]> {
        path.strip_prefix(&[Step::Key(self.each.as_ref()?.variable.clone())])
    }

    fn among_facts(&self, path: &[Step], item: usize) -> Path {
        match self.each.as_ref().and_then(|it| it.path.as_ref()).zip(self.within_item(path)) {
            Some((list, rest)) => [list, &[Step::Index(item)][..], rest].concat(),
            None => path.to_vec(),
        }
    }
}

impl Agenda {
    fn replace_items(&mut self, items: crate::List) {
        self.fired.split_off(&items.len());
        self.unmatched.clear();
        self.untested = (0..items.len()).filter(|item| !self.fired.contains(item)).collect();
        self.items = Some(items);
    }

    /// Marks the activations that read the `changed` path to be tested again. `rearms` lets one
    /// that has fired fire again, and is set only for a change by another rule.
    fn notice(&mut self, rule: &Rule, changed: &[Step], rearms: bool) {
        let list = rule.each.as_ref().and_then(|each| each.path.as_deref());
        let is_read = rule.reads.iter().any(|read| overlaps(read, changed));
        let is_replaced = list.map_or(is_read, |list| list.starts_with(changed));
        if is_read || is_replaced {
            self.untested.append(&mut self.unmatched);
            if rearms {
                self.untested.append(&mut self.fired);
            }
            if is_replaced {
                self.items = None;
            }
        } else if let Some([Step::Index(item), rest @ ..]) =
            list.and_then(|list| changed.strip_prefix(list))
            && rule.reads.iter().filter_map(|it| rule.within_item(it)).any(|it| overlaps(it, rest))
            && (self.unmatched.remove(item) || rearms && self.fired.remove(item))
        {
            self.untested.insert(*item);
        }
    }
}
