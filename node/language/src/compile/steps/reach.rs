//! Finds steps that nothing leads to.

use super::Steps;
use crate::compile::span::Span;
use crate::{Action, Block, StepId};

/// Why the step after this one does not run. Of several branches, the least variant applies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum DeadEnd {
    /// A fault or an endless loop, which `resume --skip` can get past.
    Stuck,
    /// A `return` or a `terminate`.
    Ended,
}

impl Steps<'_, '_> {
    pub(super) fn dead_end(&self, action: &Action) -> Option<DeadEnd> {
        match action {
            Action::Return(_) | Action::Terminate(_) => Some(DeadEnd::Ended),
            Action::Throw(_) => Some(DeadEnd::Stuck),
            Action::While(it) if it.condition.source() == "true" => Some(DeadEnd::Stuck),
            Action::Decide(it) => {
                let branches = it.branches.iter().map(|branch| branch.1).chain([it.otherwise]);
                branches.map(|block| self.block_end(block)).min()?
            }
            Action::Listen(it) => it.iter().map(|branch| self.block_end(Some(*branch))).min()?,
            _ => None,
        }
    }

    fn block_end(&self, block: Block) -> Option<DeadEnd> {
        let slot = |id: &StepId| &self.table[self.index(*id)];
        let mut ids = std::iter::successors(block, |id| slot(id).step.as_ref()?.next);
        ids.find_map(|id| slot(&id).dead_end)
    }

    pub(super) fn report_unreachable(&mut self, span: &Span, cause: &Span, dead_end: DeadEnd) {
        let (report, message) = (&mut self.compiler.report, "this step is unreachable");
        let reported = match dead_end {
            DeadEnd::Stuck => report.warning(span, message),
            DeadEnd::Ended => report.error(span, message),
        };
        reported.also(cause, "nothing goes on from here").help("remove it, or move it up");
    }
}
