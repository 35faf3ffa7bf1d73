//! The `while` step.

use fermata_language::While;

use super::{Flow, enter, run_inside};
use crate::instance::{Progress, Turn};

pub(super) fn run(turn: &mut Turn<'_>, repeat: &While, progress: &mut Progress) -> Flow {
    loop {
        if matches!(progress, Progress::Ready) {
            let holds = turn.test(&repeat.condition)?;
            turn.progress();
            if !holds {
                return Ok(());
            }
            enter(progress, repeat.steps);
        }
        run_inside(turn, progress)?;
        *progress = Progress::Ready;
        // Each round counts, so that even an empty loop yields.
        turn.spend_step()?;
    }
}
