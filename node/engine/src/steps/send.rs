//! The `send` and `request` steps.

use fermata_language::{Awaits, Fault, Message, Name, SendStep, StepId};

use super::claim;
use crate::PortId;
use crate::instance::{Frame, Outgoing, Progress};
use crate::message_box::outbound::answers;
use crate::message_box::{routing, trail};
use crate::model::records::{Chain, CopyRef, Request, awaiter::Wants, event::Kind};
use crate::model::{Content, Id};
use crate::turn::{Departure, Flow, Halt, Turn};

/// Makes the message that a step sends.
type Make<'a> = &'a dyn Fn(&Turn<'_>) -> Result<Message, Fault>;

pub(super) fn run(turn: &mut Turn<'_>, send: &SendStep, frame: &mut Frame) -> Flow {
    let response = exchange(turn, send, frame, &|turn| turn.message(&send.message))?;
    if let (Awaits::Response(Some(variable)), Some(response)) = (&send.awaits, response) {
        turn.stack.set(variable, response.into());
    }
    Ok(())
}

/// Sends a message, and waits for what the step awaits. Returns the response, if it keeps one.
pub(super) fn exchange(
    turn: &mut Turn<'_>,
    send: &SendStep,
    frame: &mut Frame,
    make: Make<'_>,
) -> Result<Option<Message>, Halt> {
    let (step, progress) = (frame.step, &mut frame.progress);
    if !matches!(progress, Progress::Awaiting { .. }) {
        begin(turn, step, (send, make), progress)?;
    }
    let Progress::Awaiting { requests, failed } = progress else { return Ok(None) };
    if requests.iter().any(|request| !request.is_sent) {
        dispatch(turn, step, (send, make), requests, failed)?;
    }
    collect(turn, step, requests, failed)
}

/// After an operator has set a variable: makes a failed step evaluate its message or port again, if
/// that reads the variable.
pub(crate) fn repair(send: &SendStep, variable: &str, progress: &mut Progress) {
    let Progress::Awaiting { requests, failed } = progress else { return };

    failed.take_if(|_| send.message.reads().iter().any(|it| &*it.variable == variable));
    let mut port_reads = send.port.iter().flat_map(|port| port.reads());
    if port_reads.any(|it| &*it.variable == variable) {
        requests.iter_mut().filter(|it| !it.is_sent).for_each(|it| it.port.clear());
    }
}

fn begin(
    turn: &mut Turn<'_>,
    step: StepId,
    (send, make): (&SendStep, Make<'_>),
    progress: &mut Progress,
) -> Flow {
    let (message, port) = (make(turn)?, port(turn, send)?);
    // The keys are held before the message leaves, so that the answer cannot go to another
    // instance.
    if matches!(progress, Progress::Ready) {
        let addresses = claim::addresses(turn, &send.initialize, message.properties())?;
        *progress = claim::start(turn, step, &addresses);
    }
    claim::wait(turn, progress)?;
    let ports = match &port {
        _ if send.awaits == Awaits::Nothing => Vec::new(),
        Some(port) => vec![PortId::new(turn.application().name.clone(), port.clone())],
        None => routing::ports_for(turn.state, &message, &turn.application().name)
            .map_err(|why| Fault::new("DeliveryFailed", why))?,
    };
    if matches!(send.awaits, Awaits::Response(_)) && ports.len() != 1 {
        let why = format!("{} send ports subscribe to the request; name its `port`", ports.len());
        return Err(Fault::new("DeliveryFailed", why).into());
    }
    if ports.is_empty() {
        let detail = detail(&message, port.as_deref());
        turn.emit(Outgoing::Send { message, port })?;
        turn.note(Kind::Sent, step, detail);
        turn.count_persistence_point();
        return Ok(());
    }
    let lineage = turn.draw_lineage(&message);
    let request = |port: PortId| Request {
        key: Some(lineage.key_at(&port)),
        application: port.application.to_string(),
        port: port.port.to_string(),
        copy: CopyRef { message: message.id().into(), copy: turn.state.new_id() },
        ..Request::default()
    };
    *progress =
        Progress::Awaiting { requests: ports.into_iter().map(request).collect(), failed: None };
    if port.is_none() {
        turn.depart(Departure::ToOrchestrations(message));
    }
    Ok(())
}

/// Sends what has not been sent or has failed, under the same key unless it has been repaired.
fn dispatch(
    turn: &mut Turn<'_>,
    step: StepId,
    (send, make): (&SendStep, Make<'_>),
    requests: &mut [Request],
    failed: &mut Option<Message>,
) -> Flow {
    for request in requests.iter_mut().filter(|request| request.port.is_empty()) {
        request.port = port(turn, send)?.unwrap_or_default().to_string();
    }
    let message = failed.take().map_or_else(|| make(turn), Ok)?;
    let (kind, wants) = match send.awaits {
        Awaits::Response(Some(_)) => (Kind::Requested, Wants::Response),
        Awaits::Response(None) => (Kind::Requested, Wants::Completion),
        Awaits::Nothing | Awaits::Delivery => (Kind::Sent, Wants::Delivery),
    };
    for request in requests.iter_mut().filter(|request| !request.is_sent) {
        if request.copy.message != message.id().into() {
            request.copy = CopyRef { message: message.id().into(), copy: turn.state.new_id() };
            request.key = Some(turn.draw_lineage(&message));
        }
        request.is_sent = true;
        turn.record.requests.push(request.copy);
        turn.note(kind, step, detail(&message, Some(&request.port)));
        turn.depart(Departure::Awaited {
            message: message.clone(),
            request: request.clone(),
            wants,
        });
    }
    turn.count_persistence_point();
    Err(Halt::Wait)
}

fn collect(
    turn: &mut Turn<'_>,
    step: StepId,
    requests: &mut Vec<Request>,
    failed: &mut Option<Message>,
) -> Result<Option<Message>, Halt> {
    // Wait for every answer, so that one `resume` sends all the failed ones again.
    let answers = requests.iter().map(|it| answers::get(turn.state, &it.copy));
    let answers: Vec<_> = answers.collect::<Option<_>>().ok_or(Halt::Wait)?;
    if !answers.iter().all(|answer| turn.has_come(answer.at)) {
        return Err(Halt::Wait);
    }
    let mut flow = Ok(None);
    for (index, answer) in answers.into_iter().enumerate().rev() {
        let copy = requests[index].copy;
        let response = answers::take(turn.state, &copy, &answer);
        turn.record.requests.retain(|awaited| *awaited != copy);
        turn.reset_loop_limits(Chain::starting_at(copy.copy));
        if let Some(failure) = answer.failure {
            // Only an operator can have this sent again, and knows of the doubt, so it is not
            // raised twice.
            if failure.r#type == "DeliveryInDoubt" {
                requests[index].doubted_in =
                    Some(turn.state.rewind.epoch()).filter(|epoch| *epoch > 0);
            }
            turn.absorb(Id::hash([failure.r#type.as_str(), failure.body()]));
            (requests[index].is_sent, *failed, flow) = (false, response, Err(failure.into()));
            continue;
        }
        let (port, retries) = (requests.remove(index).port, answer.retries.unwrap_or(0));
        let detail = (response.as_ref())
            .map_or_else(|| format!("delivered by {port}"), |it| it.id().to_string());
        turn.note(Kind::Answered, step, detail + &answers::attempt_suffix(retries));
        if let Some(response) = response {
            turn.absorb(Content::of(&response).digest);
            let (by, instance) =
                ((&*turn.application().name, &*turn.orchestration.name), turn.id());
            trail::taken(turn.state, &response.clone().into(), by, instance);
            flow = flow.map(|_| Some(response));
        }
    }
    flow
}

fn detail(message: &Message, port: Option<&str>) -> String {
    port.map_or_else(|| message.id().to_string(), |port| format!("{} to {port}", message.id()))
}

fn port(turn: &Turn<'_>, send: &SendStep) -> Result<Option<Name>, Fault> {
    let Some(name) = &send.port else { return Ok(None) };
    let port = PortId::new(turn.application().name.clone(), turn.evaluate(name)?.to_text()?);
    turn.state.catalog.send_port(&port).map_err(|it| Fault::expression(it.to_string()))?;
    Ok(Some(port.port))
}
