//! The `set` step. It assigns all of its variables or none, so running it again is safe.

use fermata_language::{Name, StepId, Template};

use super::Flow;
use crate::instance::Turn;
use crate::records::event::Kind;

pub(super) fn run(turn: &mut Turn<'_>, step: StepId, assignments: &[(Name, Template)]) -> Flow {
    let before = (assignments.len() > 1).then(|| turn.variables().clone());
    for (name, template) in assignments {
        if let Err(fault) = turn.evaluate(template).and_then(|value| turn.assign(name, value)) {
            if let Some(before) = before {
                *turn.variables() = before;
            }
            return Err(fault.into());
        }
    }
    turn.record(Kind::Set, step, "");
    Ok(())
}
