//! The `set` step. It assigns all of its variables or none, so running it again is safe.

use fermata_language::{Name, StepId, Template};

use crate::model::records::event::Kind;
use crate::turn::{Flow, Turn};

pub(super) fn run(turn: &mut Turn<'_>, step: StepId, assignments: &[(Name, Template)]) -> Flow {
    let mut replaced = Vec::with_capacity(assignments.len());
    for (name, template) in assignments {
        match turn.evaluate(template).and_then(|value| turn.assign(name, value)) {
            Ok(before) => replaced.push((name, before)),
            Err(fault) => {
                for (name, before) in replaced.into_iter().rev() {
                    turn.stack.restore(name, before);
                }
                return Err(fault.into());
            }
        }
    }
    turn.note(Kind::Set, step, "");
    Ok(())
}
