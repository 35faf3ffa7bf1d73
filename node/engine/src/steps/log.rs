//! The `log` step.

use fermata_language::{StepId, Template};

use crate::Notice;
use crate::model::records::event::Kind;
use crate::turn::{Flow, Turn};

pub(super) fn run(turn: &mut Turn<'_>, step: StepId, text: &Template) -> Flow {
    let text = turn.compute(step, text, |it, inputs| inputs.text(it))?;
    turn.note(Kind::Log, step, text.as_str());
    turn.state.notice(Notice::Logged { instance: turn.id(), text });
    Ok(())
}
