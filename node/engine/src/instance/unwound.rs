//! The completed scopes in frames that are cancelled.

use fermata_language::{List, Value};

use super::{Frame, Progress};
use crate::model::records::locals::Owner;

/// Oldest first.
#[derive(Default)]
pub(crate) struct Unwound {
    /// The scopes inside a `long_running` scope, which compensates them as it is left.
    pub(crate) to_undo: Vec<Value>,
    pub(crate) kept: Vec<Value>,
}

impl Unwound {
    pub(crate) fn of(frames: &[Frame]) -> Self {
        let mut unwound = Self::default();
        frames.iter().for_each(|frame| unwound.add(frame, false));
        unwound
    }

    pub(crate) fn all(self) -> List {
        self.kept.into_iter().chain(self.to_undo).collect()
    }

    fn add(&mut self, frame: &Frame, mut is_undone: bool) {
        let owner = frame.locals.as_ref().map(|locals| locals.owner);
        // An unfinished atomic scope has committed nothing, and a compensation is never
        // compensated.
        if matches!(owner, Some(Owner::Atomic | Owner::Compensation)) {
            return;
        }
        is_undone |= matches!(owner, Some(Owner::LongRunning | Owner::LongRunningHandler));
        let list = if is_undone { &mut self.to_undo } else { &mut self.kept };
        list.extend(frame.locals.iter().flat_map(|locals| locals.completed.iter().cloned()));
        if let Progress::Undoing { scopes, left } = &frame.progress {
            list.extend(scopes.iter().take(*left).cloned());
        }
        frame.inner.iter().for_each(|inner| self.add(inner, is_undone));
    }
}

impl Frame {
    /// Cancels all that an instance's root frame runs, and has it compensate these scopes instead.
    pub(crate) fn undo(&mut self, completed: List) {
        self.inner = vec![Self::undoing(self.step, completed)];
        self.locals.iter_mut().for_each(|locals| locals.completed = Default::default());
    }
}
