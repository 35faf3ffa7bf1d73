//! Where an instance is: a small tree of frames, each at a step of its definition.

use fermata_language::StepId;

use crate::ids::Id;
use crate::time::Millis;

/// A place in a list of steps.
pub(crate) struct Frame {
    pub(crate) step: StepId,
    pub(crate) progress: Progress,
}

pub(crate) enum Progress {
    /// The step has yet to start, or failed and will start again.
    Ready,
    /// Waits for a message under `key`.
    Receiving {
        key: Option<Id>,
        deadline: Option<Millis>,
    },
    /// Waits for its turn to hold these keys.
    Claiming(Vec<Id>),
    Delayed(Millis),
    /// Waits for the first of these to be ready.
    Listening(Vec<Frame>),
    /// Runs the steps inside it.
    Inside(Box<Frame>),
}

impl Frame {
    pub(crate) fn new(step: StepId) -> Self {
        Self { step, progress: Progress::Ready }
    }

    pub(crate) fn children(&self) -> &[Frame] {
        match &self.progress {
            Progress::Listening(branches) => branches,
            Progress::Inside(inner) => std::slice::from_ref(inner),
            Progress::Ready
            | Progress::Receiving { .. }
            | Progress::Claiming(_)
            | Progress::Delayed(_) => &[],
        }
    }

    /// This frame and all below it, in pre-order.
    pub(crate) fn walk(&self) -> impl Iterator<Item = &Frame> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let frame = stack.pop()?;
            stack.extend(frame.children().iter().rev());
            Some(frame)
        })
    }

    /// When this frame's own wait ends at the latest.
    pub(crate) fn due(&self) -> Option<Millis> {
        match self.progress {
            Progress::Receiving { deadline, .. } => deadline,
            Progress::Delayed(until) => Some(until),
            _ => None,
        }
    }
}
