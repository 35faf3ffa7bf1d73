//! What an operator can do with an instance.

use fermata_language::{Action, Map, Message, Name, Value};

use super::lifecycle::{self, finish, release_unused};
use super::record::Record;
use super::{Actor, Actors, Frame, Owner, Progress, Stack, history};
use crate::engine::contain;
use crate::message_box::{callers, suspension};
use crate::records::{Chain, Status, event::Kind};
use crate::state::State;
use crate::steps::{self, Unwound};
use crate::{InstanceId, Rejection};

/// What to change before a suspended instance goes on.
#[derive(Clone, Debug, Default)]
pub struct Repair {
    /// New values of its variables, as an operator types them.
    pub variables: Vec<(String, String)>,
    /// Go on after the step at which it stopped.
    pub skip: bool,
}

pub(crate) fn suspend(
    state: &mut State,
    actors: &mut Actors,
    id: InstanceId,
) -> Result<(), Rejection> {
    let mut record = Record::get(state, id)?;
    if !matches!(record.status(), Status::Running | Status::Waiting) {
        return Err(in_wrong_state(&record, "only a running or waiting instance can be suspended"));
    }
    actors.take(id);
    record.persistence_points += 1;
    lifecycle::suspend(state, &mut record, None, format!("Suspended: {}", state.by_operator()));
    record.save(state);
    Ok(())
}

pub(crate) fn resume(state: &mut State, id: InstanceId, repair: &Repair) -> Result<(), Rejection> {
    let mut record = Record::get(state, id)?;
    if record.status() != Status::Suspended {
        return Err(in_wrong_state(&record, "only a suspended instance can be resumed"));
    }
    if repair.skip || !repair.variables.is_empty() {
        let mut actor = Actor::hydrate(state, record)?;
        mend(state, &mut actor, repair)?;
        release_unused(state, &mut actor);
        actor.save(state);
        record = actor.record;
    }
    if !repair.variables.is_empty() {
        // What it sends from now on may differ from all that an earlier run has sent.
        record.descent.absorb(state.ids.random() as u64);
    }
    history::add(state, &mut record, Kind::Resumed, None, state.by_operator());
    wake(state, &mut record);
    record.save(state);
    Ok(())
}

fn wake(state: &mut State, record: &mut Record) {
    record.set_status(Status::Running);
    record.reason.clear();
    (record.effort, record.chain, record.wake_at) = (0, Chain::starting_at(state.new_id()), None);
    for caller in &record.callers {
        callers::set_trouble(state, caller, None);
    }
    state.ready.wake(record.instance());
}

fn mend(state: &mut State, actor: &mut Actor, repair: &Repair) -> Result<(), Rejection> {
    let Actor { record, version, snapshot, .. } = actor;
    let path = path_to(&snapshot.root, &|frame| frame.is_failed)
        .or_else(|| path_to_only_wait(&snapshot.root));
    if repair.skip && path.is_none() {
        return Err(in_wrong_state(
            record,
            "it has not stopped at any one step, so there is none to skip",
        ));
    }
    at(&mut snapshot.root, &path.unwrap_or_default(), &mut Stack::default(), |frame, stack| {
        let known = &version.application.orchestration_of(frame.step).variable_names;
        for (name, text) in &repair.variables {
            let unknown = || Rejection::unknown("variable", name, known.iter().map(|it| &**it));
            let name = known.get(name.as_str()).ok_or_else(unknown)?;
            let value = replacement(state, name, stack.get(name), text)?;
            history::add(
                state,
                record,
                Kind::Repaired,
                None,
                format!("{name} = {}", value.preview(200)),
            );
            stack.set(name, value);
            if let Action::Send(send) = &version.application.step(frame.step).action {
                steps::repair(send, name, &mut frame.progress);
            }
        }
        if repair.skip {
            history::add(state, record, Kind::Skipped, Some(frame.step), String::new());
            stack.keep(&Unwound::of(std::slice::from_ref(frame)).all());
            *frame = Frame { is_failed: true, ..Frame::with(frame.step, Progress::Done) };
        }
        Ok(())
    })
}

/// A string stays a string, and a message gets the text as its body.
fn replacement(
    state: &mut State,
    name: &Name,
    old: Option<&Value>,
    text: &str,
) -> Result<Value, Rejection> {
    match old {
        Some(Value::String(_) | Value::Text(..)) if !text.starts_with(['"', '\'']) => {
            Ok(text.into())
        }
        Some(Value::Message(message)) => {
            let bytes = message.body().document()?.encode(text).map_err(Rejection::Invalid)?;
            let draft = suspension::repaired(state, message, bytes)?;
            // Its caller knows it by its id, and a failed request is sent afresh if the id is new.
            let id =
                if message.caller().is_some() { message.id() } else { state.new_id().message() };
            Ok(Message::with_caller(id, message.application().clone(), draft, message.caller())
                .into())
        }
        _ => fermata_language::read_value(text, &state.limits.language).map_err(|errors| {
            Rejection::Invalid(format!("cannot read the value of {name}: {errors}"))
        }),
    }
}

/// The indexes that lead down to the first frame that passes `test`.
fn path_to(frame: &Frame, test: &impl Fn(&Frame) -> bool) -> Option<Vec<usize>> {
    if test(frame) {
        return Some(Vec::new());
    }
    let mut inner = frame.inner.iter().enumerate();
    inner.find_map(|(index, inner)| Some([vec![index], path_to(inner, test)?].concat()))
}

fn path_to_only_wait(root: &Frame) -> Option<Vec<usize>> {
    let is_wait = |it: &Frame| it.inner.is_empty() || matches!(it.progress, Progress::Listening);
    let path = path_to(root, &is_wait).filter(|path| !path.is_empty())?;
    let mut frames =
        std::iter::successors(Some(root), |frame| frame.inner.first()).take(path.len());
    frames.all(|frame| frame.inner.len() == 1).then_some(path)
}

/// Calls `change` with the frame at `path`, and the locals around it. The root's are always there.
fn at<T>(
    frame: &mut Frame,
    path: &[usize],
    stack: &mut Stack,
    change: impl FnOnce(&mut Frame, &mut Stack) -> T,
) -> T {
    if path.is_empty() && !stack.0.is_empty() {
        return change(frame, stack);
    }
    let depth = stack.0.len();
    stack.0.extend(frame.locals.take());
    let result = match path.split_first() {
        Some((index, rest)) => at(&mut frame.inner[*index], rest, stack, change),
        None => change(frame, stack),
    };
    frame.locals = stack.0.drain(depth..).next();
    result
}

pub(crate) fn terminate(
    state: &mut State,
    actors: &mut Actors,
    id: InstanceId,
    compensate: bool,
) -> Result<(), Rejection> {
    let mut record = Record::get(state, id)?;
    if record.status().has_ended() {
        return Err(in_wrong_state(&record, "it has already ended"));
    }
    if compensate && record.ending.is_some() {
        return Err(in_wrong_state(
            &record,
            "it is already compensating; resume it, or terminate it outright",
        ));
    }
    let reason = format!("Terminated: {}", state.by_operator());
    let hydrate = || contain(|| Actor::hydrate(state, Record::get(state, id)?));
    let actor = actors.take(id).map_or_else(hydrate, Ok);
    // Nothing is compensated twice, so one that is cancelled would never be finished.
    let is_undoing =
        |it: &Frame| it.locals.as_ref().is_some_and(|it| it.owner == Owner::Compensation);
    if compensate && actor.as_ref().is_ok_and(|it| it.snapshot.root.walk().any(is_undoing)) {
        let why = "a compensation has not finished; resume or skip it, or terminate it outright";
        return Err(in_wrong_state(&record, why));
    }
    let completed =
        actor.as_ref().map(|it| Unwound::of(std::slice::from_ref(&it.snapshot.root)).all());
    if !compensate || completed.as_ref().is_ok_and(|scopes| scopes.is_empty()) {
        // Its variables are only for show: an instance that cannot be hydrated must still end.
        let variables = actor.map_or_else(|_| Map::default(), |it| it.snapshot.variables());
        finish(state, &mut record, Some(reason), variables);
        return Ok(());
    }
    let completed = completed.map_err(Clone::clone)?;
    let mut actor = actor?;
    let root = &mut actor.snapshot.root;
    root.inner = vec![Frame::undoing(root.step, completed)];
    root.locals.iter_mut().for_each(|locals| locals.completed = Default::default());
    actor.record.ending = Some(format!("{reason}, after compensation"));
    wake(state, &mut actor.record);
    release_unused(state, &mut actor);
    actor.save(state);
    Ok(())
}

fn in_wrong_state(record: &Record, why: &str) -> Rejection {
    let status = record.status().as_str_name().to_lowercase();
    Rejection::Conflict(format!("{} is {status}: {why}", record.instance()))
}
