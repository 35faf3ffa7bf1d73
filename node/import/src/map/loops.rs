//! Where BizTalk's compiler puts its loops, and how a node is reached from inside them.

use std::collections::BTreeSet;

use super::file::{Input, MapFile};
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

    /// The source's nodes whose loops an input follows.
    pub(super) fn followed(&self, input: &Input) -> BTreeSet<NodeId> {
        let (mut found, mut seen, mut waiting) = (BTreeSet::new(), Vec::new(), vec![input]);
        while let Some(input) = waiting.pop() {
            if let Input::Node(node) = input {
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
                kind if CUMULATIVE.contains(&kind) => {
                    found.extend(self.cumulative_scope(&functoid.inputs))
                }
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

    /// The record within which a cumulative functoid adds up. `None` is the whole message.
    pub(super) fn cumulative_scope(&self, inputs: &[Input]) -> Option<NodeId> {
        let [value, Input::Constant(levels)] = inputs else { return None };
        let levels = levels.trim().parse::<usize>().ok().filter(|it| *it > 0)?;
        let lineage = self.source.lineage(self.deepest(&self.cumulated(value))?);
        lineage.into_iter().rev().nth(levels)
    }

    /// The nodes that a cumulative functoid goes through, which a flattening does not hide from it.
    pub(super) fn cumulated(&self, value: &Input) -> BTreeSet<NodeId> {
        let mut nodes = self.followed(value);
        nodes.extend(self.flattened(value));
        nodes
    }

    /// The source's nodes that reach an input through a Value Mapping (Flattening).
    pub(super) fn flattened(&self, input: &Input) -> BTreeSet<NodeId> {
        let (mut found, mut seen, mut waiting) = (BTreeSet::new(), Vec::new(), vec![input]);
        while let Some(input) = waiting.pop() {
            let Some(functoid) = self.functoid(input).filter(|_| !seen.contains(&input)) else {
                continue;
            };
            seen.push(input);
            if functoid.kind == kinds::FLATTENING {
                found.extend(functoid.inputs.iter().flat_map(|it| self.followed(it)));
            }
            if !CUMULATIVE.contains(&functoid.kind) {
                waiting.extend(&functoid.inputs);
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

    /// The loops that serve all of some nodes. Where their paths part, there are none.
    pub(super) fn shared_loops(&self, paths: impl IntoIterator<Item = Vec<NodeId>>) -> Vec<NodeId> {
        let paths = Vec::from_iter(paths);
        let mut longest = paths.iter().max_by_key(|it| it.len()).cloned().unwrap_or_default();
        if paths.iter().any(|it| !longest.starts_with(it)) {
            longest.clear();
        }
        longest
    }

    /// Whether an input belongs to another run of a Looping functoid than the present one.
    pub(super) fn is_of_other_run(&self, input: &Input, scope: &Scope) -> bool {
        let is_other = |node: &NodeId| {
            let innermost = self
                .source
                .lineage(*node)
                .into_iter()
                .rev()
                .find(|it| scope.loops.contains(it) || scope.other_runs.contains(it));
            innermost.is_some_and(|it| !scope.loops.contains(&it))
        };
        let nodes = self.cumulated(input);
        !scope.other_runs.is_empty() && nodes.iter().any(is_other)
    }
}
