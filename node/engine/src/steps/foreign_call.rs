//! A `call` of another application. Its orchestration needs that application's own types, ports and
//! versions, so it runs as an instance of its own, which the step waits for.

use std::collections::BTreeSet;

use fermata_language::{Action, Fault, Invocation, Map, Name};

use crate::InstanceId;
use crate::instance::{Frame, Outgoing, Progress, calls};
use crate::model::Content;
use crate::model::records::event::Kind;
use crate::state::State;
use crate::turn::{Flow, Halt, Raised, Turn};

pub(super) fn run(turn: &mut Turn<'_>, call: &Invocation, frame: &mut Frame) -> Flow {
    let Progress::Calling(callee) = frame.progress else {
        let callee = super::call::launch(turn, call)?;
        calls::open(turn.state, turn.record.id, callee.0, catches(turn));
        turn.record.callees.push(callee.0);
        turn.note(Kind::Called, frame.step, callee.to_string());
        turn.count_persistence_point();
        frame.progress = Progress::Calling(callee.0);
        return Err(Halt::Wait);
    };
    let outcome = calls::outcome(turn.state, callee).filter(|(at, _)| turn.has_come(*at));
    let (_, outcome) = outcome.ok_or(Halt::Wait)?;
    // The call's row, which holds the outcome's bodies, goes when this turn has been saved.
    frame.progress = Progress::Ready;
    let value = outcome.map_err(|fault| Halt::Fault(Raised::from_value(&fault)))?;
    turn.absorb(Content::of_map(&Map::from_iter([(Name::default(), value.clone())])).digest);
    turn.note(Kind::Answered, frame.step, InstanceId(callee).to_string());
    call.variable.as_ref().inspect(|variable| drop(turn.stack.set(variable, value)));
    Ok(())
}

/// What the scopes around the step, and those of the instance's own callers, would catch or retry.
fn catches(turn: &Turn<'_>) -> Vec<String> {
    let mut all = BTreeSet::from_iter(calls::catches(turn.state, turn.record));
    for step in &turn.scopes {
        let Action::Scope(scope) = &turn.application().step(*step).action else { continue };
        let named = scope
            .handlers
            .iter()
            .flat_map(|it| &it.faults)
            .chain(scope.retry.iter().flat_map(|it| &it.on));
        all.extend(named.map(ToString::to_string));
        all.extend(
            scope
                .handlers
                .iter()
                .filter(|it| it.faults.is_empty())
                .map(|_| calls::ANY_FAULT.into()),
        );
    }
    all.into_iter().collect()
}

/// Checks that the newest version of another application has an orchestration with these parameters.
pub(super) fn check(
    state: &State,
    application: &str,
    name: &str,
    arguments: &Map,
) -> Result<(), Fault> {
    let fail = |why: String| Err(Fault::new("CallFailed", why));
    let newest = state.catalog.newest(application).ok();
    let Some(orchestration) = newest.and_then(|it| it.application.orchestrations.get(name)) else {
        return fail(format!("the orchestration {application}.{name} is not deployed"));
    };
    match &orchestration.parameters {
        None => fail(format!(
            "a message activates {application}.{name}; give it `parameters`, or send it a message"
        )),
        Some(all)
            if all.len() != arguments.len() || all.iter().any(|it| arguments.get(it).is_none()) =>
        {
            let given = Vec::from_iter(arguments.iter().map(|(name, _)| &**name));
            fail(format!(
                "{application}.{name} has the parameters [{}], and `with` gives [{}]",
                all.join(", "),
                given.join(", ")
            ))
        }
        Some(_) => Ok(()),
    }
}

/// Checks again what the innermost scope has held back, since a deployment may have come between.
pub(super) fn check_held_starts(turn: &Turn<'_>) -> Result<(), Fault> {
    turn.stack.0.last().into_iter().flat_map(|it| &it.held).try_for_each(
        |outgoing| match outgoing {
            Outgoing::Start {
                application: Some(application), orchestration, arguments, ..
            } => check(turn.state, application, orchestration, arguments),
            _ => Ok(()),
        },
    )
}
