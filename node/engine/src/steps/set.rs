//! The `set` step. It assigns all of its variables or none, so running it again is safe.

use fermata_language::{Assignment, StepId};

use crate::model::records::event::Kind;
use crate::turn::{Flow, Inputs, Turn};

pub(super) fn run(turn: &mut Turn<'_>, step: StepId, assignments: &[Assignment]) -> Flow {
    let values =
        turn.compute(step, assignments, |all, Inputs { application, scope, limits }| {
            Ok(application.assigned(all, scope, limits)?)
        })?;
    turn.assign_all(assignments.iter().map(|it| &it.variable).zip(values))?;
    turn.note(Kind::Set, step, "");
    Ok(())
}
