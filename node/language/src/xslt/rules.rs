//! The template rules of one mode, indexed so that a node is tried only against those that may fit.

use ahash::HashMap;

use super::pattern::{Alternative, Anchor};
use super::tree::Node;
use crate::Name;
use crate::document::xpath::{Axis, Kind, Node as _, Test};

pub(super) struct Rule {
    pub(super) pattern: Alternative,
    pub(super) precedence: usize,
    pub(super) priority: f64,
    pub(super) template: usize,
}

/// The indexes hold places in `all`, in order.
pub(super) struct Rules {
    /// The best first.
    all: Vec<Rule>,
    /// Those whose last step has a local name.
    by_name: HashMap<Name, Vec<usize>>,
    /// The others.
    by_kind: [Vec<usize>; Kind::Instruction as usize + 1],
}

impl Rules {
    /// Of two rules that are as good, the later in the stylesheet wins.
    pub(super) fn new(mut all: Vec<Rule>) -> Self {
        all.sort_by(|a, b| {
            let by_priority = b.priority.total_cmp(&a.priority);
            b.precedence.cmp(&a.precedence).then(by_priority).then(b.template.cmp(&a.template))
        });
        let mut rules = Self { all, by_name: HashMap::default(), by_kind: Default::default() };
        for (index, Rule { pattern, .. }) in rules.all.iter().enumerate() {
            use Kind::*;
            let kinds: &[Kind] = match pattern.steps.last().map(|it| (&it.step.test, it.step.axis))
            {
                Some((Test::Name { local: Some(name), .. }, _)) => {
                    rules.by_name.entry(name.clone()).or_default().push(index);
                    continue;
                }
                Some((_, Axis::Attribute)) => &[Attribute],
                Some((Test::Name { .. }, _)) => &[Element],
                Some((Test::Text, _)) => &[Text],
                Some((Test::Comment, _)) => &[Comment],
                Some((Test::Instruction(_), _)) => &[Instruction],
                Some((Test::Node, _)) => &[Element, Text, Comment, Instruction],
                None if matches!(pattern.anchor, Anchor::Root) => &[Root],
                None => &[Root, Element, Attribute, Text, Comment, Instruction],
            };
            kinds.iter().for_each(|kind| rules.by_kind[*kind as usize].push(index));
        }
        rules
    }

    /// Those that `node` may match, the best first.
    pub(super) fn candidates(&self, node: Node<'_>) -> impl Iterator<Item = &Rule> + use<'_> {
        let name = Some(node.expanded_name().1).filter(|name| !name.is_empty());
        let mut named = name.and_then(|it| self.by_name.get(it)).map_or(&[][..], Vec::as_slice);
        let mut others = &self.by_kind[node.kind() as usize][..];
        std::iter::from_fn(move || {
            let is_named_next = named.first().is_some_and(|a| others.first().is_none_or(|b| a < b));
            let index = if is_named_next { &mut named } else { &mut others }.split_off_first()?;
            Some(&self.all[*index])
        })
    }
}
