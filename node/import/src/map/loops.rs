//! Where BizTalk's compiler puts its loops, and how a node is reached from inside them.

use std::collections::BTreeSet;

use super::file::{Functoid, Input, MapFile};
use super::functoids::{self as kinds, CUMULATIVE};
use crate::schema::{NodeId, Tree};

/// Functoids that feed each other. A real chain is far shorter, and a circle is an error.
pub(super) const CHAIN_MAX: usize = 100;

/// The loops that are open where something is written.
#[derive(Clone, Default)]
pub(super) struct Scope {
    /// The source's nodes, outermost first.
    pub(super) loops: Vec<NodeId>,
    /// The row that each Table Looping functoid is at.
    pub(super) rows: Vec<(Input, usize)>,
    /// The inputs of Looping functoids whose turn it is not.
    pub(super) other_runs: Vec<NodeId>,
    /// The inputs of Looping functoids that BizTalk passes over.
    pub(super) ignored: Vec<NodeId>,
}

impl Scope {
    pub(super) fn context(&self) -> NodeId {
        self.loops.last().copied().unwrap_or(Tree::ROOT)
    }

    pub(super) fn within(&self, loops: &[NodeId]) -> Self {
        Self { loops: [&self.loops, loops].concat(), ..self.clone() }
    }
}

impl MapFile {
    pub(super) fn is_open(&self, node: NodeId, scope: &Scope) -> bool {
        node == Tree::ROOT || scope.loops.iter().any(|it| self.source.is_within(*it, node))
    }

    /// The loops that lead to a node and are not open yet, outermost first. A record that is
    /// optional is looped over too.
    pub(super) fn loops_to(&self, node: NodeId, scope: &Scope) -> Vec<NodeId> {
        let is_loop = |id: &NodeId| {
            let node = &self.source[*id];
            node.is_repeating || node.is_record && (node.is_optional || node.is_alternative)
        };
        self.source
            .lineage(node)
            .into_iter()
            .filter(|it| is_loop(it) && !self.is_open(*it, scope))
            .collect()
    }

    /// The same for the input of a Looping functoid, which also loops over an optional field.
    pub(super) fn loops_over(&self, node: NodeId, scope: &Scope) -> Vec<NodeId> {
        let mut loops = self.loops_to(node, scope);
        if self.source[node].is_optional && !self.is_open(node, &scope.within(&loops)) {
            loops.push(node);
        }
        loops
    }

    /// The source's nodes whose loops an input follows.
    pub(super) fn followed(&self, input: &Input) -> BTreeSet<NodeId> {
        let (mut found, mut seen, mut waiting) = (BTreeSet::new(), Vec::new(), vec![input]);
        while let Some(input) = waiting.pop() {
            if let Input::Node(node) | Input::Name(node) = input {
                found.insert(*node);
            }
            let Some(functoid) = self.functoid(input).filter(|_| !seen.contains(&input)) else {
                continue;
            };
            seen.push(input);
            match functoid.kind {
                kinds::RECORD_COUNT | kinds::TABLE_EXTRACTOR | kinds::FLATTENING => {}
                kinds::INDEX => {
                    found.extend(self.above_index(&functoid.inputs));
                    waiting.extend(functoid.inputs.iter().skip(1));
                }
                kind if CUMULATIVE.contains(&kind) => {}
                _ => waiting.extend(&functoid.inputs),
            }
        }
        found
    }

    /// The nodes that an Index functoid's indexes count, innermost first.
    pub(super) fn indexed(&self, inputs: &[Input]) -> Vec<NodeId> {
        let Some(Input::Node(node)) = inputs.first() else { return Vec::new() };
        let mut lineage = self.source.lineage(*node);
        lineage.pop_if(|it| !self.source[*it].is_record && !self.source[*it].is_repeating);
        lineage.into_iter().skip(1).rev().take(inputs.len() - 1).collect()
    }

    fn above_index(&self, inputs: &[Input]) -> Option<NodeId> {
        self.source[*self.indexed(inputs).last()?].parent
    }

    /// The record within which a cumulative functoid adds up, so many levels above what repeats.
    /// `None` is the whole message.
    pub(super) fn cumulative_scope(&self, inputs: &[Input]) -> Option<NodeId> {
        let [value, Input::Constant(levels)] = inputs else { return None };
        let levels = levels.trim().parse::<usize>().ok().filter(|it| *it > 0)?;
        let lineage = self.source.lineage(self.deepest(&self.cumulated(value))?);
        lineage.into_iter().rev().skip_while(|it| !self.source[*it].is_repeating).nth(levels)
    }

    /// The nodes that a cumulative functoid goes through, which a flattening does not hide from it.
    pub(super) fn cumulated(&self, value: &Input) -> BTreeSet<NodeId> {
        let mut nodes = self.followed(value);
        nodes.extend(self.flattened(value));
        nodes
    }

    /// The source's nodes that reach an input through a Value Mapping (Flattening).
    pub(super) fn flattened(&self, input: &Input) -> BTreeSet<NodeId> {
        let flattening = self.behind(input).into_iter().filter(|it| it.kind == kinds::FLATTENING);
        flattening.flat_map(|it| &it.inputs).flat_map(|it| self.followed(it)).collect()
    }

    /// The records within which the cumulative functoids behind an input add up.
    pub(super) fn cumulative_scopes(&self, input: &Input) -> Vec<NodeId> {
        let cumulative = self.behind(input).into_iter().filter(|it| CUMULATIVE.contains(&it.kind));
        cumulative.filter_map(|it| self.cumulative_scope(&it.inputs)).collect()
    }

    /// The functoids that feed an input, as far back as a cumulative one.
    fn behind(&self, input: &Input) -> Vec<&Functoid> {
        let (mut found, mut waiting) =
            (Vec::<&Functoid>::new(), Vec::from_iter(self.functoid(input)));
        while let Some(functoid) = waiting.pop() {
            if !found.iter().any(|it| std::ptr::eq(*it, functoid)) {
                found.push(functoid);
                let inputs =
                    functoid.inputs.iter().filter(|_| !CUMULATIVE.contains(&functoid.kind));
                waiting.extend(inputs.filter_map(|it| self.functoid(it)));
            }
        }
        found
    }

    fn deepest(&self, nodes: &BTreeSet<NodeId>) -> Option<NodeId> {
        let depth = |it: &NodeId| {
            (self.loops_to(*it, &Scope::default()).len(), self.source.lineage(*it).len())
        };
        nodes.iter().copied().max_by_key(depth)
    }

    /// The loops that serve all of some paths. Where those part, there are none. An optional record
    /// counts only if all go through it.
    pub(super) fn shared_loops(&self, paths: impl IntoIterator<Item = Vec<NodeId>>) -> Vec<NodeId> {
        let mut paths = Vec::from_iter(paths);
        let common = paths.first().cloned().unwrap_or_default().into_iter();
        let common = Vec::from_iter(common.filter(|it| paths.iter().all(|path| path.contains(it))));
        for path in &mut paths {
            while path.pop_if(|it| !self.source[*it].is_repeating && !common.contains(it)).is_some()
            {
            }
        }
        let mut longest = paths.iter().max_by_key(|it| it.len()).cloned().unwrap_or_default();
        if paths.iter().any(|it| !longest.starts_with(it)) {
            longest.clear();
        }
        longest
    }

    /// The same, but where the paths part, those of the first that repeats.
    pub(super) fn leading_loops(&self, paths: Vec<Vec<NodeId>>) -> Vec<NodeId> {
        let repeats = |path: &&Vec<NodeId>| path.iter().any(|it| self.source[*it].is_repeating);
        match (self.shared_loops(paths.clone()), paths.iter().find(repeats)) {
            (none, Some(first)) if none.is_empty() => {
                let further =
                    self.shared_loops(paths.iter().filter(|it| it.starts_with(first)).cloned());
                if further.is_empty() { first.clone() } else { further }
            }
            (shared, _) => shared,
        }
    }

    /// Whether an input belongs to another run of a Looping functoid than the present one.
    pub(super) fn is_of_other_run(&self, input: &Input, scope: &Scope) -> bool {
        let is_other =
            |node: &NodeId| scope.other_runs.iter().any(|it| self.source.is_within(*node, *it));
        !scope.other_runs.is_empty() && self.cumulated(input).iter().any(is_other)
    }

    /// Whether a link says how often its node is written.
    pub(super) fn is_driver(&self, input: &Input) -> bool {
        matches!(self.kind(input), kinds::LOOPING | kinds::TABLE_LOOPING)
    }
}
