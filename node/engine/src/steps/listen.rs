//! The `listen` step: the first branch to be ready wins.
//!
//! What counts is when a message reached the mailbox and when a delay fell due, not when the
//! instance got its turn.

use fermata_language::{Action, Fault, StepId};

use super::{delay, receive, run_inner};
use crate::instance::{Frame, Progress};
use crate::turn::{Flow, Halt, Turn};

pub(super) fn run(turn: &mut Turn<'_>, branches: &[StepId], frame: &mut Frame) -> Flow {
    if matches!(frame.progress, Progress::Ready) {
        frame.inner = branches.iter().map(|step| begin(turn, *step)).collect::<Result<_, _>>()?;
        frame.progress = Progress::Listening;
    }
    if matches!(frame.progress, Progress::Listening) {
        let winner = winner(turn, &mut frame.inner).ok_or(Halt::Wait)?;
        // The winner runs as the first step of its branch, and finds itself ready.
        frame.inner = vec![frame.inner.swap_remove(winner)];
        frame.progress = Progress::Inside;
    }
    run_inner(turn, frame)
}

fn begin(turn: &Turn<'_>, step: StepId) -> Result<Frame, Fault> {
    let progress = match &turn.orchestration[step].action {
        Action::Delay(length) => Progress::Delayed(delay::due(turn, length)?),
        _ => Progress::Receiving { key: None, deadline: None },
    };
    Ok(Frame::with(step, progress))
}

fn winner(turn: &mut Turn<'_>, branches: &mut [Frame]) -> Option<usize> {
    let first_delay =
        branches.iter().zip(0..).filter_map(|(it, at)| Some((turn.deadline(it.due()?), at))).min();
    let oldest_message = (branches.iter_mut().zip(0..))
        .filter_map(|(branch, at)| {
            let Action::Receive(it) = &turn.orchestration[branch.step].action else { return None };
            Some((receive::offer(turn, branch.step, it, &mut branch.progress)?.arrival(), at))
        })
        .min();
    match (oldest_message, first_delay) {
        (Some(((arrived, _), at)), delay) if delay.is_none_or(|(due, _)| arrived <= due) => {
            Some(at)
        }
        (_, Some((due, at))) if turn.has_timed_out(due, branches.iter().map(|it| &it.progress)) => {
            Some(at)
        }
        _ => None,
    }
}
