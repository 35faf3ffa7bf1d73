//! An orchestration's steps in words, for `fermata explain` and the console.

use super::{Action, Awaits, Block, Orchestration, ScopeKind, Step, StepId};
use crate::{Name, Template};

/// The title of a scope's compensation branch.
pub const COMPENSATION: &str = "compensation";
const POINT: &str = "persistence point";

impl Step {
    /// The port that it sends to, unless that is computed.
    pub fn fixed_port(&self) -> Option<Name> {
        match &self.action.sending()?.port {
            Some(Template::Constant(port)) => port.to_text().ok(),
            _ => None,
        }
    }

    /// The lists of steps inside it, each with what leads to it.
    pub fn branches(&self) -> Vec<(String, Block)> {
        match &self.action {
            Action::Decide(it) => {
                let cases = it.branches.iter();
                let cases = cases.map(|(when, steps)| (format!("when {}", when.source()), *steps));
                cases.chain([("else".into(), it.otherwise)]).collect()
            }
            Action::While(it) => vec![(String::new(), it.steps)],
            Action::ForEach(it) => vec![(String::new(), it.steps)],
            Action::Listen(it) | Action::Parallel(it) => {
                it.iter().map(|first| ("branch".into(), Some(*first))).collect()
            }
            Action::Scope(it) => {
                let handlers = it.handlers.iter();
                let handlers = handlers
                    .map(|it| (format!("catch {}", it.faults.join(", ")).trim().into(), it.steps));
                let compensation = it.compensation.iter().map(|it| (COMPENSATION.into(), it.steps));
                let own = [(String::new(), it.steps)];
                own.into_iter().chain(handlers).chain(compensation).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// A step, a branch's title, or an end.
pub struct Line {
    /// The step that it is, or is the end of.
    pub step: Option<StepId>,
    pub is_end: bool,
    pub depth: usize,
    pub text: String,
    /// Says whether it is a persistence point.
    pub note: &'static str,
}

impl Line {
    /// Whether it is a persistence point, at least when it has to wait.
    pub fn is_point(&self) -> bool {
        self.note.starts_with(POINT)
    }
}

impl Orchestration {
    pub fn outline(&self) -> Vec<Line> {
        let mut outline = Outline {
            orchestration: self,
            lines: Vec::new(),
            is_at_point: false,
            is_atomic: false,
        };
        outline.block(Some(self.first()), 0);
        let note = if outline.is_at_point { "counts as one with the point before" } else { POINT };
        outline.end(None, 0, "end", note);
        outline.lines
    }
}

struct Outline<'a> {
    orchestration: &'a Orchestration,
    lines: Vec<Line>,
    /// No step or join has come since the last persistence point.
    is_at_point: bool,
    is_atomic: bool,
}

impl Outline<'_> {
    fn block(&mut self, mut next: Block, depth: usize) {
        while let Some(step) = next.map(|id| &self.orchestration[id]) {
            let port = step.fixed_port().map(|port| format!(" to {port}"));
            let text = format!("{}{}", step.label, port.unwrap_or_default());
            let note = self.note(&step.action);
            self.lines.push(Line { step: next, is_end: false, depth, text, note });
            self.inside(step, depth);
            next = step.next;
        }
    }

    fn inside(&mut self, step: &Step, depth: usize) {
        let kind = if let Action::Scope(scope) = &step.action { Some(scope.kind) } else { None };
        let (mut all_end_at_points, branches) = (true, step.branches());
        let was_at_point = self.is_at_point;
        for (title, block) in
            branches.iter().filter(|(title, block)| block.is_some() || title.is_empty())
        {
            let was_atomic = self.is_atomic;
            self.is_at_point = was_at_point;
            if title.is_empty() {
                self.is_atomic |= kind == Some(ScopeKind::Atomic);
            } else {
                // A compensation runs later, outside the scope's own transaction.
                if title == COMPENSATION {
                    (self.is_atomic, self.is_at_point) = (false, false);
                }
                let (depth, text) = (depth + 1, title.clone());
                self.lines.push(Line { step: None, is_end: false, depth, text, note: "" });
            }
            self.block(*block, depth + if title.is_empty() { 1 } else { 2 });
            self.is_atomic = was_atomic;
            all_end_at_points &= self.is_at_point;
        }
        match &step.action {
            Action::Scope(scope) if scope.kind != ScopeKind::None && !self.is_atomic => {
                self.is_at_point = true;
                self.end(Some(step.id), depth, "end of the scope", POINT);
            }
            Action::Parallel(_) => {
                self.is_at_point = false;
                self.end(Some(step.id), depth, "join", "");
            }
            Action::While(_) => self.is_at_point = false,
            _ if branches.is_empty() => {}
            _ => {
                self.is_at_point =
                    all_end_at_points && branches.iter().all(|(_, block)| block.is_some())
            }
        }
    }

    fn note(&mut self, action: &Action) -> &'static str {
        let was_at_point = std::mem::take(&mut self.is_at_point);
        match action {
            Action::Send(_) | Action::Reply(_) | Action::Start(_) if self.is_atomic => {
                "held until the scope ends"
            }
            Action::Send(send) if send.awaits != Awaits::Nothing => "persistence point, then waits",
            Action::Send(_) | Action::Reply(_) | Action::Start(_) => {
                self.is_at_point = true;
                POINT
            }
            Action::Call(_) | Action::Construct(_) if action.can_wait() => {
                "persistence point, then waits"
            }
            Action::Suspend(_) => POINT,
            Action::Receive(receive) if !receive.can_wait() => "activates",
            Action::Receive(_) | Action::Delay(_) if was_at_point => {
                "may wait, which counts as one with the point before"
            }
            Action::Receive(_) | Action::Delay(_) | Action::Initialize(_) => {
                "persistence point if it has to wait"
            }
            Action::Listen(_) | Action::Parallel(_) | Action::Scope(_) => {
                self.is_at_point = was_at_point;
                ""
            }
            _ => "",
        }
    }

    fn end(&mut self, step: Option<StepId>, depth: usize, text: &str, note: &'static str) {
        self.lines.push(Line { step, is_end: true, depth, text: text.into(), note });
    }
}
