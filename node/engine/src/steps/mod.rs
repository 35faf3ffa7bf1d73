//! The steps: one file for each kind.
//!
//! A step's function is called with the step's [`Progress`], goes as far as it can, and leaves
//! there what it needs to carry on. A fault travels up without changing any frame above its own, so
//! an instance that it suspends has nothing unwound.

mod claim;
mod construct;
mod decide;
mod delay;
mod listen;
mod log;
mod receive;
mod repeat;
mod send;
mod set;

use fermata_language::{Action, Block, EvalError, Fault, Step, StepId};

use crate::instance::{Frame, Progress, Turn};

/// `Ok` once a step, or a list of steps, is done.
pub(crate) type Flow = Result<(), Halt>;

/// Why a step is not done.
pub(crate) enum Halt {
    Wait,
    /// The turn has run for long enough.
    Yield,
    Fault(Box<Raised>),
}

pub(crate) struct Raised {
    pub(crate) fault: Fault,
    /// Where it arose.
    pub(crate) step: Option<StepId>,
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Fault(Box::new(Raised { fault, step: None }))
    }
}

impl From<EvalError> for Halt {
    fn from(error: EvalError) -> Self {
        Fault::from(error).into()
    }
}

/// Runs a list of steps from `frame` on. It leaves `None` there when they are done.
pub(crate) fn run(turn: &mut Turn<'_>, frame: &mut Option<Frame>) -> Flow {
    if let Some(first) = frame {
        run_from(turn, first)?;
    }
    *frame = None;
    Ok(())
}

fn run_from(turn: &mut Turn<'_>, frame: &mut Frame) -> Flow {
    loop {
        let step = &turn.orchestration[frame.step];
        if let Err(mut halt) = run_step(turn, step, &mut frame.progress) {
            if let Halt::Fault(raised) = &mut halt
                && raised.step.is_none()
            {
                raised.step = Some(step.id);
                frame.progress = Progress::Ready;
            }
            return Err(halt);
        }
        let Some(next) = step.next else { return Ok(()) };
        *frame = Frame::new(next);
    }
}

fn run_step(turn: &mut Turn<'_>, step: &Step, progress: &mut Progress) -> Flow {
    if matches!(progress, Progress::Ready) {
        turn.spend_step()?;
    }
    let id = step.id;
    match &step.action {
        Action::Receive(it) => receive::run(turn, id, it, progress),
        Action::Send(it) => send::run(turn, id, it, progress),
        Action::Construct(it) => construct::run(turn, id, it),
        Action::Set(it) => set::run(turn, id, it),
        Action::Decide(it) => decide::run(turn, id, it, progress),
        Action::While(it) => repeat::run(turn, it, progress),
        Action::Listen(it) => listen::run(turn, it, progress),
        Action::Delay(it) => delay::run(turn, id, it, progress),
        Action::Log(it) => log::run(turn, id, it),
    }
}

/// Goes into the steps that a step holds, if there are any.
fn enter(progress: &mut Progress, steps: Block) {
    if let Some(first) = steps {
        *progress = Progress::Inside(Box::new(Frame::new(first)));
    }
}

/// Runs the steps that have been entered, if any have.
fn run_inside(turn: &mut Turn<'_>, progress: &mut Progress) -> Flow {
    match progress {
        Progress::Inside(frame) => run_from(turn, frame),
        _ => Ok(()),
    }
}
