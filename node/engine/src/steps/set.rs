//! The `set` step. It assigns all of its variables or none, so running it again is safe.

use fermata_language::{Assignment, StepId};

use crate::model::records::event::Kind;
use crate::turn::{Flow, Turn};

pub(super) fn run(turn: &mut Turn<'_>, step: StepId, assignments: &[Assignment]) -> Flow {
    let each = assignments.iter().map(|it| (&it.variable, it));
    turn.assign_all(each, |turn, it| Ok(turn.application().assigned(it, turn, turn.limits())?))?;
    turn.note(Kind::Set, step, "");
    Ok(())
}
