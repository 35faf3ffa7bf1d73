//! The `construct` step.

use fermata_language::{Body, Construct, Fault, List, Message, Value};

use super::send;
use crate::instance::{Frame, Progress};
use crate::model::records::event::Kind;
use crate::turn::{Flow, Halt, Turn};

pub(super) fn run(turn: &mut Turn<'_>, construct: &Construct, frame: &mut Frame) -> Flow {
    let (application, mapped) = (turn.application(), mapped(turn, construct, frame)?);
    let drafts = application.construct(construct, mapped, turn, turn.limits())?;
    let messages = Vec::from_iter(drafts.into_iter().map(|draft| {
        turn.spend_bytes(draft.body.size());
        Message::new(turn.state.new_id().message(), application.name.clone(), draft)
    }));
    let variables = construct.outputs.iter().map(|(_, variable)| variable);
    if construct.split.is_some() {
        let detail = format!("{} items", messages.len());
        let list = Value::List(List::from_iter(messages.into_iter().map(Value::from)));
        turn.assign_all(variables.zip([list]), |_, value| Ok(value))?;
        turn.note(Kind::Constructed, frame.step, detail);
        return Ok(());
    }
    turn.assign_all(variables.zip(&messages), |_, message| Ok(message.clone().into()))?;
    messages.iter().for_each(|it| turn.note(Kind::Constructed, frame.step, it.id().to_string()));
    Ok(())
}

/// What a stylesheet or a worker makes for the step, if its map needs one.
fn mapped(
    turn: &mut Turn<'_>,
    construct: &Construct,
    frame: &mut Frame,
) -> Result<Option<Body>, Halt> {
    let application = turn.application();
    if let Some(request) = &construct.worker {
        let source = |turn: &Turn<'_>| application.worker_request(construct, turn, turn.limits());
        let response = send::exchange(turn, request, frame, &source)?;
        // If the rest of the step fails, `resume` asks the worker again.
        frame.progress = Progress::Ready;
        let (wanted, _) = &construct.outputs[0];
        return match response {
            Some(it) if it.type_name() == wanted => Ok(Some(it.body().clone())),
            other => {
                let found = other.map_or("nothing".into(), |it| format!("a {}", it.type_name()));
                Err(Fault::invalid_message(format!("the worker has made {found}, not a {wanted}"))
                    .into())
            }
        };
    }
    let Some(wanted) = application.transformation(construct, turn, turn.limits())? else {
        return Ok(None);
    };
    let instance = turn.id();
    Ok(Some(turn.state.transforms.take(instance, wanted).ok_or(Halt::Yield)??))
}
