//! The `construct` step.

use fermata_language::{Body, Construct, Fault, List, Message, SendStep, Value};

use super::send;
use crate::instance::{Frame, Progress};
use crate::model::records::event::Kind;
use crate::turn::{Flow, Halt, Turn};

pub(super) fn run(turn: &mut Turn<'_>, construct: &Construct, frame: &mut Frame) -> Flow {
    let application = turn.application();
    let drafts = match &construct.worker {
        // The step cannot yield once it has the answer, since it would then ask again.
        Some(request) => {
            let mapped = ask_worker(turn, construct, request, frame)?;
            application.construct(construct, Some(mapped), turn, turn.limits())?
        }
        None => turn.compute_drafts(frame.step, construct)?,
    };
    let messages = Vec::from_iter(drafts.into_iter().map(|draft| {
        turn.spend_bytes(draft.body.size());
        Message::new(turn.state.new_id().message(), application.name.clone(), draft)
    }));
    let variables = construct.outputs.iter().map(|(_, variable)| variable);
    if construct.split.is_some() {
        let detail = format!("{} items", messages.len());
        let list = Value::List(List::from_iter(messages.into_iter().map(Value::from)));
        turn.assign_all(variables.zip([list]))?;
        turn.note(Kind::Constructed, frame.step, detail);
        return Ok(());
    }
    turn.assign_all(variables.zip(messages.iter().cloned().map(Value::from)))?;
    messages.iter().for_each(|it| turn.note(Kind::Constructed, frame.step, it.id().to_string()));
    Ok(())
}

/// What the worker that does the step's map makes for it.
fn ask_worker(
    turn: &mut Turn<'_>,
    construct: &Construct,
    request: &SendStep,
    frame: &mut Frame,
) -> Result<Body, Halt> {
    let application = turn.application();
    let source = |turn: &Turn<'_>| application.worker_request(construct, turn, turn.limits());
    let response = send::exchange(turn, request, frame, &source)?;
    // If the rest of the step fails, `resume` asks the worker again.
    frame.progress = Progress::Ready;
    let (wanted, _) = &construct.outputs[0];
    match response {
        Some(it) if it.type_name() == wanted => Ok(it.body().clone()),
        other => {
            let found = other.map_or("nothing".into(), |it| format!("a {}", it.type_name()));
            Err(Fault::invalid_message(format!("the worker has made {found}, not a {wanted}"))
                .into())
        }
    }
}
