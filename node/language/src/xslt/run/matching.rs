//! Whether a node matches a pattern.

use super::{NodeSet, Run};
use crate::document::xpath::{Axis, Environment, Evaluator, Kind, Node as _, NodeList, Outcome};
use crate::xslt::pattern::{Alternative, Anchor, Pattern, PatternStep};
use crate::xslt::tree::{Node, NodeId};

impl<'a> Run<'a> {
    pub(super) fn matches(&mut self, pattern: &'a Pattern, node: Node<'a>) -> Outcome<bool> {
        for alternative in &pattern.0 {
            if self.matches_alternative(alternative, node)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn matches_alternative(
        &mut self,
        pattern: &'a Alternative,
        node: Node<'a>,
    ) -> Outcome<bool> {
        self.frame.current = Some(node);
        self.leads_to(&pattern.anchor, &pattern.steps, node)
    }

    /// Whether `steps` lead to `node` from the anchor.
    fn leads_to(
        &mut self,
        anchor: &'a Anchor,
        steps: &'a [PatternStep],
        node: Node<'a>,
    ) -> Outcome<bool> {
        self.spend(1)?;
        let Some((last, before)) = steps.split_last() else {
            return Ok(match anchor {
                Anchor::Anywhere => true,
                Anchor::Root => node.kind() == Kind::Root,
                Anchor::Among(call) => contains(&self.select(call, node.into())?, node),
            });
        };
        if last.step.is_any_depth() {
            for ancestor in node.lineage() {
                if self.leads_to(anchor, before, ancestor)? {
                    return Ok(true);
                }
            }
            return Ok(false);
        }
        let is_on_axis = match node.kind() {
            Kind::Namespace => false,
            kind => (kind == Kind::Attribute) == (last.step.axis == Axis::Attribute),
        };
        match node.parent().filter(|_| is_on_axis && node.passes(&last.step.test, last.step.axis)) {
            Some(parent) => {
                Ok(self.leads_to(anchor, before, parent)? && self.is_kept(last, parent, node)?)
            }
            None => Ok(false),
        }
    }

    /// Whether the predicates of a step keep `node`.
    fn is_kept(
        &mut self,
        pattern: &'a PatternStep,
        parent: Node<'a>,
        node: Node<'a>,
    ) -> Outcome<bool> {
        let step = &pattern.step;
        if !pattern.is_positional {
            return Ok(!self.filter(NodeSet::One(node), &step.predicates)?.is_empty());
        }
        // Its siblings will ask too, so the step is taken once for them all.
        let key = (std::ptr::from_ref(step).addr(), parent.id());
        if let Some(selected) = self.selections.get(&key) {
            return Ok(contains(selected, node));
        }
        let mut selected = NodeList::new();
        self.step(parent, step.axis, &step.test, &step.predicates, &mut selected)?;
        let is_kept = contains(&selected, node);
        if pattern.is_constant {
            self.kept.add(size_of::<((usize, NodeId), NodeSet<'_>)>());
            self.selections.insert(key, selected.into());
        }
        Ok(is_kept)
    }
}

fn contains(ordered: &[Node<'_>], node: Node<'_>) -> bool {
    ordered.binary_search_by_key(&node.id(), |it| it.id()).is_ok()
}
