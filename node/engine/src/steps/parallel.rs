//! The `parallel` step: branches that interleave where they wait.

use fermata_language::StepId;

use crate::instance::{Frame, Progress, Unwound};
use crate::steps;
use crate::turn::{Flow, Halt, Turn};

pub(super) fn run(turn: &mut Turn<'_>, branches: &[StepId], frame: &mut Frame) -> Flow {
    if matches!(frame.progress, Progress::Ready) {
        frame.progress = Progress::Inside;
        frame.inner.extend(branches.iter().copied().map(Frame::new));
    }
    turn.in_time_order(|turn| {
        run_branches(turn, &mut frame.inner, 0)?;
        if frame.inner.is_empty() { Ok(()) } else { Err(Halt::Wait) }
    })?;
    turn.mark_step_run();
    Ok(())
}

/// Runs each branch from index `next` on until it waits or is done, and removes those that are
/// done.
pub(super) fn run_branches(
    turn: &mut Turn<'_>,
    branches: &mut Vec<Frame>,
    mut next: usize,
) -> Flow {
    while let Some(branch) = branches.get_mut(next) {
        match steps::run(turn, branch) {
            Ok(()) => drop(branches.remove(next)),
            Err(Halt::Wait) => next += 1,
            Err(halt @ Halt::Return(_)) => {
                turn.stack.keep_completed(&Unwound::of(&std::mem::take(branches)).all());
                return Err(halt);
            }
            Err(halt) => {
                // This branch has not reached a wait, so it must run first in the next turn.
                branches[..=next].rotate_right(1);
                return Err(halt);
            }
        }
    }
    Ok(())
}
