//! The `send` step.

use fermata_language::{Expression, Fault, Message, SendStep, StepId, Template, Value};

use super::{Flow, claim};
use crate::PortId;
use crate::instance::{Outgoing, Progress, Turn};
use crate::records::event::Kind;

pub(super) fn run(
    turn: &mut Turn<'_>,
    step: StepId,
    send: &SendStep,
    progress: &mut Progress,
) -> Flow {
    let message = message(turn, &send.message)?;
    let port = send.port.as_ref().map(|name| port(turn, name)).transpose()?;
    // The keys are held before the message leaves, so that its answer cannot go to another.
    if matches!(progress, Progress::Ready) {
        let addresses = claim::addresses(turn, &send.initialize, message.properties())?;
        *progress = claim::start(turn, step, &addresses);
    }
    claim::wait(turn, progress)?;
    let detail = match &port {
        Some(port) => format!("{} to {}", message.id(), port.port),
        None => message.id().to_string(),
    };
    turn.record(Kind::Sent, step, detail);
    turn.send(Outgoing { message, port });
    Ok(())
}

fn message(turn: &Turn<'_>, expression: &Expression) -> Result<Message, Fault> {
    match expression.evaluate(turn, turn.limits())? {
        Value::Message(message) => Ok(message),
        other => Err(Fault::expression(format!(
            "{} is not a message but {}; make one with `construct`",
            expression.source(),
            other.preview(80)
        ))),
    }
}

fn port(turn: &Turn<'_>, name: &Template) -> Result<PortId, Fault> {
    let port = PortId::new(turn.application().name.clone(), turn.evaluate(name)?.to_text()?);
    turn.state
        .catalog
        .send_port(&port)
        .map_err(|unknown| Fault::expression(unknown.to_string()))?;
    Ok(port)
}
