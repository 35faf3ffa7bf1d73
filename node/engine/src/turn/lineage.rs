//! The lineages of what an instance sends and starts, and its `uuid()`s.
//!
//! Each is *drawn*, that is derived, from the instance's own lineage and a position: the path to a
//! frame, the step there, and how many draws that step has made. It also covers the messages that
//! were taken from mailboxes along that path. A frame sees what a sibling branch has taken only
//! once they have joined, so it does not matter how branches interleave.
//!
//! A message's lineage also covers its content. An instance becomes *volatile* when it reads a time
//! or a fault, or puts an id in a message, since the content may then differ though the work is the
//! same. From then on the lineage covers, in place of the content, all that the instance has
//! received and the steps that it has run.

use std::cell::Cell;

use fermata_language::{Action, Message, StepId};

use super::{Departure, Flow, Halt, Turn};
use crate::Version;
use crate::instance::{Frame, Outgoing, Record};
use crate::model::records::{Descent, Position, Provenance};
use crate::model::{Content, Id};

/// The position from which a turn draws lineages.
#[derive(Clone)]
pub(super) struct Draws {
    /// The instance's own lineage.
    own: Id,
    position: Cell<Position>,
    step: StepId,
    /// The step runs its inner frames side by side.
    has_branches: bool,
    /// The step is inside a `while`.
    is_in_loop: bool,
    /// In a `Cell`, since expressions set it through a shared reference.
    pub(super) is_volatile: Cell<bool>,
}

impl Draws {
    pub(super) fn new(record: &Record, version: &Version) -> Self {
        let is_volatile = (record.descent.is_volatile() || version.reads_arrival_time).into();
        Self {
            own: record.descent.lineage.unwrap_or(record.id),
            position: Cell::default(),
            step: StepId(0),
            has_branches: false,
            is_in_loop: false,
            is_volatile,
        }
    }

    fn draw(&self, purpose: &[u8], detail: &[u8]) -> Id {
        let position @ Position { path, draws, .. } = self.position.get();
        self.position.set(Position { draws: draws + 1, ..position });
        let place = [path, self.step.0.into(), draws].map(u64::to_be_bytes);
        self.own.derive(&[purpose, place.as_flattened(), detail])
    }

    pub(super) fn uuid(&self, salt: Id) -> u128 {
        self.draw(b"uuid", &salt.to_bytes()).bits()
    }

    /// Takes over what a copy has drawn and read on another thread.
    pub(super) fn go_on_from(&mut self, copy: &Self) {
        self.position.get_mut().draws = copy.position.get().draws;
        *self.is_volatile.get_mut() |= copy.is_volatile.get();
    }
}

impl Turn<'_> {
    /// Runs `inside` at a frame's position, which is drawn when the frame first runs.
    pub(crate) fn at_position_of(
        &mut self,
        frame: &mut Frame,
        inside: impl FnOnce(&mut Self, &mut Frame) -> Flow,
    ) -> Flow {
        let fresh =
            || Position { path: self.draw(b"frame", &[]).bits() as u64, ..Position::default() };
        let position = frame.position.unwrap_or_else(fresh);
        let outer = self.draws.position.replace(position);
        let outer_step = std::mem::replace(&mut self.draws.step, frame.step);
        let has_branches = std::mem::take(&mut self.draws.has_branches);
        let flow = inside(self, frame);
        let reached = self.draws.position.replace(outer);
        frame.position = Some(reached);
        (self.draws.step, self.draws.has_branches) = (outer_step, has_branches);
        self.add_taken(reached.path.wrapping_sub(position.path));
        flow
    }

    /// Adds the messages that this frame, or one inside it, has taken to the position. Using a sum
    /// makes it independent of where turns end, and of which branch runs first.
    fn add_taken(&mut self, taken: u64) {
        let position = self.draws.position.get_mut();
        if !self.draws.has_branches {
            position.path = position.path.wrapping_add(taken);
        } else if taken != 0 {
            position.taken_by_branches = Some(position.taken_by_branches().wrapping_add(taken));
        }
    }

    /// Runs a `while` step. A restored instance may loop for years, so once it has taken a new
    /// message there, what the loop sends is new work. What follows the loop may still be a repeat.
    pub(crate) fn in_loop(&mut self, rounds: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let is_nested = std::mem::replace(&mut self.draws.is_in_loop, true);
        let flow = rounds(self);
        self.draws.is_in_loop = is_nested;
        if !is_nested && !matches!(flow, Err(Halt::Wait | Halt::Yield | Halt::Suspend(_))) {
            self.record.descent.loop_epoch = None;
        }
        flow
    }

    pub(crate) fn enter_step(&mut self, action: &Action) {
        self.draws.has_branches = match action {
            Action::Parallel(_) => true,
            Action::ForEach(each) => each.concurrency.get() > 1,
            _ => false,
        };
    }

    /// Notes that the current step is done, and that its frame goes on to `next` if there is one.
    pub(crate) fn leave_step(&mut self, next: Option<StepId>) {
        self.record.descent.absorb(u64::from(self.draws.step.0) + 1);
        self.draws.has_branches = false;
        let taken = self.draws.position.get_mut().taken_by_branches.take();
        self.add_taken(taken.unwrap_or(0));
        if let Some(next) = next {
            self.draws.step = next;
            self.draws.position.get_mut().draws = 0;
        }
    }

    fn draw(&self, purpose: &[u8], detail: &[u8]) -> Id {
        self.draws.draw(purpose, detail)
    }

    /// Notes that the instance has read something that differs when the same work is done again.
    pub(crate) fn mark_volatile(&self) {
        self.draws.is_volatile.set(true);
    }

    /// The lineage of a message that the instance sends.
    pub(crate) fn draw_lineage(&self, message: &Message) -> Id {
        self.draw_for(|| Content::of(message))
    }

    fn draw_for(&self, content: impl FnOnce() -> Content) -> Id {
        if !self.draws.is_volatile.get() {
            let content = content();
            if !content.has_ids {
                return self.draw(b"content", &content.digest.to_bytes());
            }
            self.mark_volatile();
        }
        let inputs = [self.record.descent.inputs(), self.record.version.into()];
        self.draw(b"inputs", inputs.map(u64::to_be_bytes).as_flattened())
    }

    /// What a message that this instance sends, or an instance that it starts, inherits from it.
    pub(super) fn draw_descent(&self, departure: &Departure) -> Descent {
        let lineage = match departure {
            Departure::Plain(Outgoing::Send { message, .. })
            | Departure::ToOrchestrations(message) => self.draw_lineage(message),
            // A request keeps its key when it is sent again, but each failure needs a lineage of
            // its own.
            Departure::Awaited { request, .. } => {
                self.draw(b"request", &request.key.unwrap_or_default().to_bytes())
            }
            Departure::Plain(Outgoing::Start { arguments, .. }) => {
                self.draw_for(|| Content::of_map(arguments))
            }
            Departure::Plain(Outgoing::Reply { .. }) => self.draw(b"reply", &[]),
        };
        let own = self.record.descent;
        Descent {
            lineage: Some(lineage),
            epoch: own.loop_epoch.filter(|_| self.draws.is_in_loop).or(own.epoch),
            is_volatile: self.draws.is_volatile.get().then_some(true),
            inputs: own.inputs,
            loop_epoch: None,
            is_of_alert: own.is_of_alert,
        }
    }

    /// Adds a message that the instance has taken from a mailbox to its inputs.
    pub(crate) fn absorb_message(&mut self, message: &Message, provenance: Provenance) {
        // The sender may have been restored, and then whatever follows may have been done before.
        let descent = &mut self.record.descent;
        descent.epoch = descent.epoch.min(provenance.epoch);
        descent.is_of_alert = descent.is_of_alert.or(provenance.is_of_alert);
        descent.loop_epoch = if self.draws.is_in_loop {
            provenance.epoch
        } else {
            descent.loop_epoch.min(provenance.epoch)
        };
        // A publisher may send the same message again under another key, or under none.
        let identity = match provenance.lineage.filter(|_| provenance.is_volatile()) {
            Some(lineage) => {
                self.mark_volatile();
                lineage
            }
            None => Content::of(message).digest,
        };
        let placed = self.absorb(identity);
        self.add_taken(placed);
    }

    /// Adds an input together with its position, since the same inputs in another order may give
    /// another result.
    pub(crate) fn absorb(&mut self, input: Id) -> u64 {
        let placed = self.draw(b"input", &input.to_bytes()).bits() as u64;
        self.record.descent.absorb(placed);
        placed
    }
}
