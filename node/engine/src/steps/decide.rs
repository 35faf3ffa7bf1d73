//! The `decide` and `if` steps.

use fermata_language::{Decide, StepId};

use super::{Flow, enter, run_inside};
use crate::instance::{Progress, Turn};
use crate::records::event::Kind;

pub(super) fn run(
    turn: &mut Turn<'_>,
    step: StepId,
    decide: &Decide,
    progress: &mut Progress,
) -> Flow {
    if matches!(progress, Progress::Ready) {
        let mut chosen = ("else", decide.otherwise);
        for (condition, steps) in &decide.branches {
            if turn.test(condition)? {
                chosen = (condition.source(), *steps);
                break;
            }
        }
        turn.record(Kind::Decided, step, chosen.0);
        enter(progress, chosen.1);
    }
    run_inside(turn, progress)
}
