//! The macros that evaluate an expression for each item of a list or selection, or key of a map.

use indexmap::IndexMap;

use super::evaluate::Evaluator;
use super::subscripts::map_key;
use super::tree::{Macro, MacroKind, Node};
use super::{EvalError, Outcome, compare};
use crate::{List, Map, Value};

impl Evaluator<'_, '_> {
    pub(super) fn run_macro(&mut self, target: &Value, call: &Macro) -> Outcome {
        let items = match target {
            Value::Map(map) => {
                self.budget.allocate_items(map.len())?;
                map.iter().map(|(key, _)| key.clone().into()).collect()
            }
            _ => self.budget.items(target)?,
        };
        let body = &call.body;
        match call.kind {
            MacroKind::All | MacroKind::Exists => {
                let decisive = call.kind == MacroKind::Exists;
                self.decide(decisive, items.iter(), |evaluator, item| evaluator.holds(body, item))
            }
            MacroKind::ExistsOne => Ok((self.gather(&items, Some(body), None)?.len() == 1).into()),
            MacroKind::Filter => Ok(self.gather(&items, Some(body), None)?.into()),
            MacroKind::Map => {
                let results = self.gather(&items, call.condition.as_ref(), Some(body))?;
                self.budget.admit(results)
            }
            MacroKind::SortBy => {
                let keys = self.gather(&items, None, Some(body))?;
                Ok(compare::sorted(&items, &keys, self.budget)?.into())
            }
            MacroKind::MinBy | MacroKind::MaxBy => {
                let keys = self.gather(&items, None, Some(body))?;
                let sorted = compare::sorted(&items, &keys, self.budget)?;
                let mut sorted = sorted.iter().cloned();
                let end =
                    if call.kind == MacroKind::MinBy { sorted.next() } else { sorted.next_back() };
                end.ok_or_else(|| {
                    EvalError::new("the list is empty, so no item is least or greatest")
                })
            }
            MacroKind::GroupBy => {
                let mut groups = IndexMap::<_, Vec<_>>::new();
                for (key, item) in self.gather(&items, None, Some(body))?.iter().zip(items.iter()) {
                    self.budget.allocate_items(2)?;
                    groups.entry(map_key(key, self.budget)?).or_default().push(item.clone());
                }
                let groups = groups.into_iter().map(|(key, it)| (key, List::from_iter(it).into()));
                self.budget.admit(groups.collect::<Map>())
            }
        }
    }

    /// For each item that meets `condition`, its `result`, or else the item itself.
    fn gather(
        &mut self,
        items: &List,
        condition: Option<&Node>,
        result: Option<&Node>,
    ) -> Outcome<List> {
        let mut gather_one = |item: &Value| {
            if let Some(condition) = condition
                && !self.holds(condition, item)?
            {
                return Ok(None);
            }
            self.budget.allocate_items(1)?;
            match result {
                Some(result) => self.with_item(item, |it| it.evaluate(result)).map(Some),
                None => Ok(Some(item.clone())),
            }
        };
        items.iter().filter_map(|item| gather_one(item).transpose()).collect()
    }

    fn holds(&mut self, condition: &Node, item: &Value) -> Outcome<bool> {
        let mark = self.budget.mark();
        let outcome = self.with_item(item, |evaluator| evaluator.test(condition));
        self.budget.release(mark);
        outcome
    }

    fn with_item<T>(&mut self, item: &Value, evaluate: impl FnOnce(&mut Self) -> T) -> T {
        self.locals.push(item.clone());
        let result = evaluate(self);
        self.locals.pop();
        result
    }
}
