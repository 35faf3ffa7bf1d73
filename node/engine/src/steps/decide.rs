//! The `decide` and `if` steps.

use fermata_language::Decide;

use super::{enter, run_inner};
use crate::instance::{Frame, Progress};
use crate::model::records::event::Kind;
use crate::turn::{Flow, Turn};

pub(super) fn run(turn: &mut Turn<'_>, decide: &Decide, frame: &mut Frame) -> Flow {
    if matches!(frame.progress, Progress::Ready) {
        let first = turn.compute(frame.step, decide, |decide, inputs| {
            for (index, (condition, _)) in decide.branches.iter().enumerate() {
                if inputs.test(condition)? {
                    return Ok(Some(index));
                }
            }
            Ok(None)
        })?;
        let branch = first.map(|index| &decide.branches[index]);
        let chosen = branch.map_or(("else", decide.otherwise), |it| (it.0.source(), it.1));
        turn.note(Kind::Decided, frame.step, chosen.0);
        enter(frame, chosen.1);
    }
    run_inner(turn, frame)
}
