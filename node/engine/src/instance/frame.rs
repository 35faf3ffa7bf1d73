//! Where an instance is: a small tree of frames, each at a step of its definition.

use fermata_language::{List, Message, StepId, Value};

use super::Locals;
use crate::model::records::{Position, Request};
use crate::model::{Id, Millis};

/// A place in a list of steps.
pub(crate) struct Frame {
    pub(crate) step: StepId,
    pub(crate) progress: Progress,
    /// The child frames: the lists of steps that this step is running or waiting in.
    pub(crate) inner: Vec<Frame>,
    /// The variables, keys and completed scopes that the child frames share.
    pub(crate) locals: Option<Box<Locals>>,
    /// The instance was suspended here, and `resume` goes on from here.
    pub(crate) is_failed: bool,
    /// `None` until the frame first runs.
    pub(crate) position: Option<Position>,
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
    /// Waits for these deliveries.
    Awaiting {
        requests: Vec<Request>,
        /// The message that `resume` sends again. By then its variable may hold another branch's
        /// message.
        failed: Option<Message>,
    },
    /// Waits for this instance of another application to end.
    Calling(Id),
    /// Waits for the first of the inner frames to be ready.
    Listening,
    /// Runs the inner frames.
    Inside,
    /// The items from `next` on have yet to start.
    Iterating {
        /// A list, or a selection, which takes far less to store than a list of its nodes.
        items: Value,
        next: usize,
    },
    Scoped {
        retries: u32,
        phase: Phase,
    },
    /// The step has nothing more to do.
    Done,
    /// Not a step: runs the inner frames with their own `locals`, as an instance, a call, an
    /// iteration or a compensation.
    Layer,
    /// Not a step: compensates the first `left` of these scopes, last first.
    Undoing {
        scopes: List,
        left: usize,
    },
}

#[derive(Clone, Copy)]
pub(crate) enum Phase {
    Running {
        deadline: Option<Millis>,
    },
    /// The scope's timeout has suspended the instance, and starts afresh on `resume`.
    Overdue,
    /// The scope waits to retry its steps.
    Pausing {
        until: Millis,
    },
    Handling,
}

impl Frame {
    pub(crate) fn new(step: StepId) -> Self {
        Self::with(step, Progress::Ready)
    }

    pub(crate) fn with(step: StepId, progress: Progress) -> Self {
        Self { step, progress, inner: Vec::new(), locals: None, is_failed: false, position: None }
    }

    /// A frame that runs the steps from `first` on, with `locals` of their own.
    pub(crate) fn layer(step: StepId, locals: Locals, first: Option<StepId>) -> Self {
        let inner = Vec::from_iter(first.map(Self::new));
        Self { inner, locals: Some(Box::new(locals)), ..Self::with(step, Progress::Layer) }
    }

    pub(crate) fn undoing(step: StepId, scopes: List) -> Self {
        Self::with(step, Progress::Undoing { left: scopes.len(), scopes })
    }

    /// This frame and all below it, in pre-order.
    pub(crate) fn walk(&self) -> impl Iterator<Item = &Frame> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let frame = stack.pop()?;
            stack.extend(frame.inner.iter().rev());
            Some(frame)
        })
    }

    /// The locals of this frame and of all below it.
    pub(crate) fn all_locals(&self) -> impl Iterator<Item = &Locals> {
        self.walk().filter_map(|frame| frame.locals.as_deref())
    }

    /// When this frame's own wait ends at the latest.
    pub(crate) fn due(&self) -> Option<Millis> {
        match self.progress {
            Progress::Receiving { deadline, .. }
            | Progress::Scoped { phase: Phase::Running { deadline }, .. } => deadline,
            Progress::Delayed(until) => Some(until),
            // While it has inner frames, the scope is still compensating, and their waits come
            // first.
            Progress::Scoped { phase: Phase::Pausing { until }, .. } if self.inner.is_empty() => {
                Some(until)
            }
            _ => None,
        }
    }

    /// The deliveries that this frame waits for.
    pub(crate) fn requests(&self) -> impl Iterator<Item = &Request> {
        let all = match &self.progress {
            Progress::Awaiting { requests, .. } => &requests[..],
            _ => &[],
        };
        all.iter().filter(|request| request.is_sent)
    }
}
