//! The `while` step.

use fermata_language::While;

use super::{enter, run_inner};
use crate::instance::{Frame, Progress};
use crate::turn::{Flow, Turn};

pub(super) fn run(turn: &mut Turn<'_>, repeat: &While, frame: &mut Frame) -> Flow {
    loop {
        if matches!(frame.progress, Progress::Ready) {
            let holds =
                turn.compute(frame.step, &repeat.condition, |it, inputs| inputs.test(it))?;
            turn.mark_step_run();
            if !holds {
                return Ok(());
            }
            enter(frame, repeat.steps);
        }
        run_inner(turn, frame)?;
        frame.progress = Progress::Ready;
        // Each round counts, so that even an empty loop yields.
        turn.spend_step()?;
    }
}
