//! The `send` and `request` steps.

use fermata_language::{Awaits, Fault, Message, Name, SendStep, StepId};

use super::{Flow, Halt, claim};
use crate::PortId;
use crate::instance::{Departure, Outgoing, Progress, Turn};
use crate::message_box::outbound::answers;
use crate::message_box::routing;
use crate::records::{Chain, CopyRef, Request, awaiter::Wants, event::Kind};

pub(super) fn run(
    turn: &mut Turn<'_>,
    step: StepId,
    send: &SendStep,
    progress: &mut Progress,
) -> Flow {
    if !matches!(progress, Progress::Awaiting(_)) {
        begin(turn, step, send, progress)?;
    }
    let Progress::Awaiting(requests) = progress else { return Ok(()) };
    if requests.iter().any(|request| !request.is_sent) {
        dispatch(turn, step, send, requests)?;
    }
    collect(turn, step, send, requests)
}

fn begin(turn: &mut Turn<'_>, step: StepId, send: &SendStep, progress: &mut Progress) -> Flow {
    let (message, port) = (turn.message(&send.message)?, port(turn, send)?);
    // The keys are held before the message leaves, so that its answer cannot go to another.
    if matches!(progress, Progress::Ready) {
        let addresses = claim::addresses(turn, &send.initialize, message.properties())?;
        *progress = claim::start(turn, step, &addresses);
    }
    claim::wait(turn, progress)?;
    let ports = match &port {
        _ if send.awaits == Awaits::Nothing => Vec::new(),
        Some(port) => vec![PortId::new(turn.application().name.clone(), port.clone())],
        None => routing::ports_for(turn.state, &message)
            .map_err(|why| Fault::new("DeliveryFailed", why))?,
    };
    if ports.is_empty() {
        let detail = detail(&message, port.as_deref());
        turn.emit(Outgoing::Send { message, port })?;
        turn.note(Kind::Sent, step, detail);
        turn.pass_point();
        return Ok(());
    }
    let request = |port: PortId| Request {
        application: port.application.to_string(),
        port: port.port.to_string(),
        copy: CopyRef { message: message.id().into(), copy: turn.state.new_id() },
        is_sent: false,
    };
    *progress = Progress::Awaiting(ports.into_iter().map(request).collect());
    if port.is_none() {
        turn.depart(Departure::ToOrchestrations(message));
    }
    Ok(())
}

/// Sends what has not been sent or has failed, under the same key unless it has been repaired.
fn dispatch(turn: &mut Turn<'_>, step: StepId, send: &SendStep, requests: &mut [Request]) -> Flow {
    let (message, port) = (turn.message(&send.message)?, port(turn, send)?);
    let (kind, wants) = match send.awaits {
        Awaits::Response(Some(_)) => (Kind::Requested, Wants::Response),
        Awaits::Response(None) => (Kind::Requested, Wants::Completion),
        Awaits::Nothing | Awaits::Delivery => (Kind::Sent, Wants::Delivery),
    };
    for request in requests.iter_mut().filter(|request| !request.is_sent) {
        if request.copy.message != message.id().into() {
            request.copy = CopyRef { message: message.id().into(), copy: turn.state.new_id() };
        }
        port.as_ref().inspect(|port| request.port = port.to_string());
        request.is_sent = true;
        turn.record.requests.push(request.copy);
        turn.note(kind, step, detail(&message, Some(&request.port)));
        turn.depart(Departure::Awaited {
            message: message.clone(),
            request: request.clone(),
            wants,
        });
    }
    turn.pass_point();
    Err(Halt::Wait)
}

fn collect(
    turn: &mut Turn<'_>,
    step: StepId,
    send: &SendStep,
    requests: &mut Vec<Request>,
) -> Flow {
    for index in (0..requests.len()).rev() {
        let copy = requests[index].copy;
        let Some(answer) = answers::get(turn.state, &copy).filter(|it| it.at <= turn.horizon)
        else {
            continue;
        };
        let response = answers::take(turn.state, &copy, &answer);
        turn.record.requests.retain(|awaited| *awaited != copy);
        turn.refresh(Chain::starting_at(copy.copy));
        if let Some(failure) = answer.failure {
            requests[index].is_sent = false;
            return Err(failure.into());
        }
        let port = requests.remove(index).port;
        turn.note(
            Kind::Answered,
            step,
            response
                .as_ref()
                .map_or_else(|| format!("delivered by {port}"), |it| it.id().to_string()),
        );
        if let (Awaits::Response(Some(variable)), Some(response)) = (&send.awaits, response) {
            turn.stack.set(variable, response.into());
        }
    }
    if requests.is_empty() { Ok(()) } else { Err(Halt::Wait) }
}

fn detail(message: &Message, port: Option<&str>) -> String {
    port.map_or_else(|| message.id().to_string(), |port| format!("{} to {port}", message.id()))
}

fn port(turn: &Turn<'_>, send: &SendStep) -> Result<Option<Name>, Fault> {
    let Some(name) = &send.port else { return Ok(None) };
    let port = PortId::new(turn.application().name.clone(), turn.evaluate(name)?.to_text()?);
    turn.state
        .catalog
        .send_port(&port)
        .map_err(|unknown| Fault::expression(unknown.to_string()))?;
    Ok(Some(port.port))
}
