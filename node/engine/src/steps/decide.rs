//! The `decide` and `if` steps.

use fermata_language::Decide;

use super::{enter, run_inner};
use crate::instance::{Frame, Progress};
use crate::model::records::event::Kind;
use crate::turn::{Flow, Turn};

pub(super) fn run(turn: &mut Turn<'_>, decide: &Decide, frame: &mut Frame) -> Flow {
    if matches!(frame.progress, Progress::Ready) {
        let mut chosen = ("else", decide.otherwise);
        for (condition, steps) in &decide.branches {
            if turn.test(condition)? {
                chosen = (condition.source(), *steps);
                break;
            }
        }
        turn.note(Kind::Decided, frame.step, chosen.0);
        enter(frame, chosen.1);
    }
    run_inner(turn, frame)
}
