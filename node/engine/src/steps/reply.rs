//! The `reply` step.

use fermata_language::{Fault, Reply, StepId};

use crate::instance::Outgoing;
use crate::model::records::{Caller, event::Kind};
use crate::turn::{Flow, Turn};

pub(super) fn run(turn: &mut Turn<'_>, step: StepId, reply: &Reply) -> Flow {
    let message = turn.message(&reply.message)?;
    let caller = Caller::of(&turn.message(&reply.to)?).ok_or_else(|| {
        let to = reply.to.source();
        Fault::invalid_message(format!(
            "{to} did not come in by a `two_way` port, so nobody waits for a reply"
        ))
    })?;
    let status = match &reply.status {
        Some(status) => turn.evaluate(status)?.to_status()?,
        None => 200,
    };
    let detail = format!("{} to {}", message.id(), caller.message.message());
    turn.emit(Outgoing::Reply { message, caller, status })?;
    turn.note(Kind::Replied, step, detail);
    turn.count_persistence_point();
    Ok(())
}
