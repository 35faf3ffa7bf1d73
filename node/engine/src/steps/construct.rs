//! The `construct` step.

use fermata_language::{Construct, Message, StepId, Value};

use crate::model::records::event::Kind;
use crate::turn::{Flow, Halt, Turn};

pub(super) fn run(turn: &mut Turn<'_>, step: StepId, construct: &Construct) -> Flow {
    let application = turn.application();
    let transformed = match application.transformation(construct, turn, turn.limits())? {
        Some(wanted) => {
            let instance = turn.id();
            Some(turn.state.transforms.take(instance, wanted).ok_or(Halt::Yield)??)
        }
        None => None,
    };
    let draft = application.construct(construct, transformed, turn, turn.limits())?;
    turn.spend_bytes(draft.body.size());
    let message = Message::new(turn.state.new_id().message(), application.name.clone(), draft);
    let id = message.id();
    turn.assign(&construct.variable, Value::Message(message))?;
    turn.note(Kind::Constructed, step, id.to_string());
    Ok(())
}
