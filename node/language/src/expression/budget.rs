//! The limits on the work and memory of one evaluation.
//!
//! Both are charged in advance where the amount is known. Otherwise they are charged after an
//! operation whose cost is bounded by the size of its input.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::Arc;

use super::pattern::Pattern;
use super::{EvalError, Outcome, Scope};
use crate::{Body, Limits, List, Map, NodeItems, Nodes, Str, Value, allowance};

const BYTES_PER_UNIT: usize = 64;

/// Passing over an XML node takes a fraction of the time of an operator.
const NODES_PER_UNIT: usize = 16;

/// The memory of one item of a list, or about one entry of a map.
const SLOT_BYTES: usize = size_of::<Value>();

/// A change to a large map copies about as much as this many items take.
const CHANGE_ITEMS: usize = 64;

/// How many stored bodies are taken to stay in the engine's cache during an evaluation.
const CACHED_BODIES: usize = 8;

pub(super) struct Budget<'a> {
    pub(super) limits: &'a Limits,
    spent: u64,
    /// The part of that which is for bodies that were in memory. It counts towards the limit, which
    /// must not depend on a cache, but has taken no time.
    spared: u64,
    allocated: usize,
    /// The stored bodies whose loading has been paid for, oldest first.
    loaded: VecDeque<Body>,
    /// The last computed regular expression, which a macro would otherwise compile for each item.
    pattern: Option<(Arc<str>, Arc<Pattern>)>,
}

/// The memory in use at some point, to go back to.
#[derive(Clone, Copy)]
pub(super) struct Mark(usize);

impl<'a> Budget<'a> {
    /// Does `work` on a budget of its own, and charges `scope` for it.
    pub(super) fn run<T>(
        scope: &dyn Scope,
        limits: &'a Limits,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let mut budget = Self {
            limits,
            spent: 0,
            spared: 0,
            allocated: 0,
            loaded: VecDeque::new(),
            pattern: None,
        };
        let result = work(&mut budget);
        scope.charge(budget.spent - budget.spared);
        result
    }

    pub(super) fn spend(&mut self, units: usize) -> Outcome<()> {
        allowance::spend(units)?;
        self.count(units)
    }

    fn count(&mut self, units: usize) -> Outcome<()> {
        self.spent = self.spent.saturating_add(units as u64);
        if self.spent > self.limits.expression_cost { Err(self.too_costly()) } else { Ok(()) }
    }

    #[cold]
    fn too_costly(&self) -> EvalError {
        EvalError::limit(format!(
            "the expression needs more work than the cost limit of {}; look for a macro inside a \
             macro, which `groupBy` can often replace, or spread the work over a `for_each`",
            self.limits.expression_cost
        ))
    }

    /// Pays for reading this much text.
    pub(super) fn scan(&mut self, bytes: usize) -> Outcome<()> {
        self.spend(bytes / BYTES_PER_UNIT)
    }

    /// Pays for writing this much text.
    pub(super) fn allocate(&mut self, bytes: usize) -> Outcome<()> {
        self.allocated = self.allocated.saturating_add(bytes);
        if self.allocated > self.limits.value_bytes {
            return Err(self.too_large());
        }
        self.scan(bytes)
    }

    /// Pays for this many new items of a list or map.
    pub(super) fn allocate_items(&mut self, count: usize) -> Outcome<()> {
        self.allocate(count.saturating_mul(SLOT_BYTES))?;
        self.spend(count)
    }

    fn too_large(&self) -> EvalError {
        EvalError::limit(format!(
            "the value would be larger than the limit of {} bytes",
            self.limits.value_bytes
        ))
    }

    pub(super) fn mark(&self) -> Mark {
        Mark(self.allocated)
    }

    /// Gives back the memory taken since `mark`.
    pub(super) fn release(&mut self, mark: Mark) {
        self.allocated = mark.0;
    }

    /// Refunds the memory charged since `mark`, except what `kept` may still hold.
    pub(super) fn keep_only(&mut self, mark: Mark, kept: &Value) {
        if self.allocated == mark.0 {
            return;
        }
        // In memory, a scalar in a list or map takes several times its weight.
        let held = kept.weight().saturating_mul(if kept.depth() == 0 { 1 } else { 8 });
        self.allocated = self.allocated.min(mark.0.saturating_add(held));
    }

    /// Checks a new list or map against the limits on weight and depth. Sharing makes a huge or
    /// deep value cheap to build, so counting allocations is not enough.
    pub(super) fn admit(&self, value: impl Into<Value>) -> Outcome {
        let value = value.into();
        if value.depth() > self.limits.nesting {
            return Err(EvalError::limit(format!(
                "the value would be nested deeper than the limit of {}",
                self.limits.nesting
            )));
        }
        if value.weight() > self.limits.value_bytes { Err(self.too_large()) } else { Ok(value) }
    }

    /// Pays for making an error that `&&`, `||`, `has` or a macro may drop.
    pub(super) fn tolerate(&mut self, error: EvalError) -> Outcome<EvalError> {
        if error.is_limit() { Err(error) } else { self.spend(8).map(|()| error) }
    }

    /// [`Value::field`], paid for.
    pub(super) fn field(&mut self, value: &Value, name: &str) -> Outcome {
        self.scan(name.len())?;
        match value {
            Value::Nodes(nodes) => {
                self.load_nodes(nodes)?;
                let (selected, visited) = nodes.select(name)?;
                let selected = Value::Nodes(selected);
                self.spend(visited / NODES_PER_UNIT)?;
                self.allocate(if visited == 0 { 0 } else { selected.weight() })?;
                return Ok(selected);
            }
            Value::Message(message) if name == "body" => self.load(message.body())?,
            _ => {}
        }
        value.field(name)
    }

    /// [`Value::single`], paid for.
    pub(super) fn single<'v>(&mut self, value: &'v Value) -> Outcome<Cow<'v, Value>> {
        let Value::Nodes(nodes) = value else { return Ok(Cow::Borrowed(value)) };
        self.load_nodes(nodes)?;
        let (single, visited) = nodes.value()?;
        self.spend(visited / NODES_PER_UNIT)?;
        if let Value::Text(text, _) = &single {
            self.allocate(text.len())?;
        }
        Ok(Cow::Owned(single))
    }

    /// As [`Self::single`], and also pays for reading all of a scalar's text.
    pub(super) fn read<'v>(&mut self, value: &'v Value) -> Outcome<Cow<'v, Value>> {
        let value = self.single(value)?;
        if value.depth() == 0 {
            self.scan(value.weight())?;
        }
        Ok(value)
    }

    /// [`Value::items`], paid for. The caller pays for visiting them.
    pub(super) fn items(&mut self, value: &Value) -> Outcome<List> {
        if let Value::Nodes(nodes) = value {
            self.allocate(nodes.len().saturating_mul(nodes.path.len() + SLOT_BYTES))?;
            self.allocate_items(nodes.len())?;
        }
        value.items()
    }

    /// [`Map::changeable`] and this many changes to it, paid for.
    pub(super) fn changeable(&mut self, map: &Map, changes: usize) -> Outcome<Map> {
        if !map.is_changeable() {
            self.allocate_items(2 * map.len())?;
            self.scan(map.iter().map(|(key, _)| key.len()).sum())?;
        }
        self.allocate_items(CHANGE_ITEMS + 2 * changes)?;
        Ok(map.changeable())
    }

    /// [`Str::concat`], paid for.
    pub(super) fn concat(&mut self, start: &Str, end: &Str) -> Outcome<Str> {
        self.allocate(Str::LONG_BYTES + start.len().min(end.len()))?;
        self.scan(start.uncounted_bytes() + end.uncounted_bytes())?;
        let joined = start.concat(end);
        self.admit(joined.clone()).map(|_| joined)
    }

    /// [`Value::to_text`], paid for.
    pub(super) fn text(&mut self, value: &Value) -> Outcome<Arc<str>> {
        let value = self.read(value)?;
        if let Value::String(text) | Value::Text(text, _) = &*value {
            return Ok(text.shared().clone());
        }
        if value.depth() > 0 {
            self.spend(value.weight() / 8)?;
        }
        let text = value.to_text_within(self.limits)?;
        self.allocate(text.len())?;
        Ok(text)
    }

    /// Compiles a regular expression that was not known when the expression was parsed.
    pub(super) fn pattern(&mut self, source: Arc<str>) -> Outcome<Arc<Pattern>> {
        if let Some((_, pattern)) = self.pattern.as_ref().filter(|(last, _)| *last == source) {
            return Ok(pattern.clone());
        }
        let compiled = Pattern::compile(&source);
        self.spend(Pattern::compile_cost(&source, compiled.as_ref().ok()))?;
        let pattern = Arc::new(compiled.map_err(EvalError::new)?);
        self.pattern = Some((source, pattern.clone()));
        Ok(pattern)
    }

    fn load_nodes(&mut self, nodes: &Nodes) -> Outcome<()> {
        match &nodes.items {
            NodeItems::Elements { body, .. } => self.load(body),
            NodeItems::Attributes(_) => Ok(()),
        }
    }

    /// Pays for fetching a body that is stored.
    pub(super) fn load(&mut self, body: &Body) -> Outcome<()> {
        if self.loaded.iter().any(|loaded| loaded.ptr_eq(body)) || body.held().is_some() {
            return Ok(());
        }
        if self.loaded.len() == CACHED_BODIES {
            self.loaded.pop_front();
        }
        self.loaded.push_back(body.clone());
        let units = body.size() / BYTES_PER_UNIT;
        self.count(units)?;
        if units > 0 && body.document().is_ok_and(|it| it.is_parsed()) {
            self.spared += units as u64;
        }
        Ok(())
    }
}
