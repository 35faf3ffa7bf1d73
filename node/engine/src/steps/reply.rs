//! The `reply` step.

use fermata_language::{Fault, Reply, StepId, Value};

use crate::instance::Outgoing;
use crate::model::records::{Caller, Header, event::Kind};
use crate::turn::{Flow, Turn};

/// More than the usual clients and proxies take.
const HEADER_BYTES_MAX: usize = 64 << 10;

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
    let mut headers = Vec::new();
    for (name, value) in turn.evaluate_all(&reply.headers)?.iter() {
        // Null leaves a header out, and no text can start another.
        let value = value.single()?;
        if value != Value::Null {
            let value = value.to_text()?.replace(char::is_control, " ");
            headers.push(Header { name: name.to_string(), value });
        }
    }
    if headers.iter().map(|it| it.value.len()).sum::<usize>() > HEADER_BYTES_MAX {
        let why = format!("the headers of a reply have at most {HEADER_BYTES_MAX} bytes");
        return Err(Fault::expression(why).into());
    }
    let detail = format!("{} to {}", message.id(), caller.message.message());
    turn.emit(Outgoing::Reply { message, caller, status, headers })?;
    turn.note(Kind::Replied, step, detail);
    turn.count_persistence_point();
    Ok(())
}
