//! An instance's frames and variables, in memory and as a stored record.

use std::collections::BTreeSet;

use fermata_language::{List, Map, Message, Name, StepId, Value};

use super::parts::{PartWriter, Parts};
use super::{Frame, Locals, Outgoing, Phase, Progress};
use crate::InstanceId;
use crate::model::records::frame::{Plain, Progress as Stored};
use crate::model::records::outgoing::Destination;
use crate::model::records::{Token, frame, outgoing};
use crate::model::{Id, records};
use crate::state::State;
use crate::state::values::Reader;

/// The part of an instance that running its steps changes.
pub(crate) struct Snapshot {
    /// The layer that holds the instance's own locals.
    pub(crate) root: Frame,
    /// The variables have been given their initial values.
    pub(crate) has_begun: bool,
    pub(crate) activation: Option<Activation>,
}

/// The message that starts an instance, and the `receive` that takes it.
pub(crate) struct Activation {
    pub(crate) step: StepId,
    pub(crate) message: Message,
}

impl Snapshot {
    pub(crate) fn variables(&self) -> Map {
        self.root.locals.as_ref().map(|locals| locals.variables.clone()).unwrap_or_default()
    }

    /// Roughly how many bytes the snapshot takes to store.
    pub(crate) fn weight(&self) -> usize {
        self.root.all_locals().map(Locals::weight).fold(0, usize::saturating_add)
    }

    /// Each message that the instance holds, once, with a description of the first place that has
    /// it. Variables come first.
    pub(crate) fn messages(&self) -> Vec<(Message, Name)> {
        const COMPENSATION: &str = "kept for a compensation";
        let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
        let mut add = |value: Value, place: &str| {
            let place = Name::from(place);
            each_message(&value, &mut |message| {
                found.extend(seen.insert(message.id()).then(|| (message.clone(), place.clone())));
            });
        };
        for (name, value) in self.root.all_locals().flat_map(|it| it.variables.iter()) {
            add(value.clone(), &format!("variable {name}"));
        }
        if let Some(activation) = &self.activation {
            add(activation.message.clone().into(), "what started it");
        }
        for frame in self.root.walk() {
            match &frame.progress {
                Progress::Awaiting { failed: Some(message), .. } => {
                    add(message.clone().into(), "a send that failed")
                }
                Progress::Iterating { items, .. } => add(items.clone(), "the items of a for_each"),
                Progress::Undoing { scopes, .. } => add(scopes.clone().into(), COMPENSATION),
                _ => {}
            }
        }
        for outgoing in self.root.all_locals().flat_map(|it| &it.held) {
            add(outgoing.subject(), "held back by an atomic scope");
        }
        self.root.all_locals().for_each(|it| add(it.completed.clone().into(), COMPENSATION));
        found
    }
}

fn each_message(value: &Value, visit: &mut impl FnMut(&Message)) {
    match value {
        Value::Message(message) => visit(message),
        Value::List(list) => list.iter().for_each(|item| each_message(item, visit)),
        Value::Map(map) => map.iter().for_each(|(_, item)| each_message(item, visit)),
        _ => {}
    }
}

/// Returns the record, and the bodies that it refers to.
pub(super) fn write(
    state: &mut State,
    instance: Id,
    parts: &mut Parts,
    snapshot: &Snapshot,
) -> (records::Snapshot, Vec<Id>) {
    let mut writer = PartWriter::new(state, instance, parts);
    let stored = records::Snapshot {
        frames: snapshot.root.walk().map(|frame| write_frame(&mut writer, frame)).collect(),
        begun: snapshot.has_begun,
        activation: (snapshot.activation.as_ref()).map(|it| records::Activation {
            step: it.step.0,
            message: writer.value(&it.message.clone().into()),
        }),
    };
    (stored, writer.finish())
}

fn write_frame(writer: &mut PartWriter<'_>, frame: &Frame) -> records::Frame {
    let cursor = |list, index: &usize| frame::Cursor { list, index: *index as u64 };
    let plain = |it: Plain| Some(Stored::Plain(it.into()));
    let progress = match &frame.progress {
        Progress::Ready => None,
        &Progress::Receiving { key, deadline } => {
            Some(Stored::Receiving(frame::Receiving { key, deadline }))
        }
        Progress::Claiming(keys) => Some(Stored::Claiming(frame::Claiming { keys: keys.clone() })),
        Progress::Calling(callee) => Some(Stored::Calling(*callee)),
        Progress::Delayed(until) => Some(Stored::DelayedUntil(*until)),
        Progress::Awaiting { requests, failed } => Some(Stored::Awaiting(frame::Awaiting {
            requests: requests.clone(),
            failed: failed.as_ref().map(|it| writer.value(&it.clone().into())).unwrap_or_default(),
        })),
        Progress::Iterating { items, next } => {
            Some(Stored::Iterating(cursor(writer.value(items), next)))
        }
        Progress::Undoing { scopes, left } => {
            Some(Stored::Undoing(cursor(write_list(writer, scopes), left)))
        }
        &Progress::Scoped { retries, phase } => {
            let (phase, until) = match phase {
                Phase::Running { deadline } => (frame::Phase::Running, deadline),
                Phase::Overdue => (frame::Phase::Overdue, None),
                Phase::Pausing { until } => (frame::Phase::Pausing, Some(until)),
                Phase::Handling => (frame::Phase::Handling, None),
            };
            Some(Stored::Scoped(frame::Scoped { retries, phase: phase.into(), until }))
        }
        Progress::Listening => plain(Plain::Listening),
        Progress::Inside => plain(Plain::Inside),
        Progress::Layer => plain(Plain::Layer),
        Progress::Done => plain(Plain::Done),
    };
    records::Frame {
        step: frame.step.0,
        inner: frame.inner.len() as u32,
        locals: frame.locals.as_ref().map(|locals| write_locals(writer, locals)),
        is_failed: frame.is_failed.then_some(true),
        position: frame.position,
        progress,
    }
}

fn write_list(writer: &mut PartWriter<'_>, list: &List) -> Vec<Token> {
    if list.is_empty() { Vec::new() } else { writer.value(&list.clone().into()) }
}

fn write_locals(writer: &mut PartWriter<'_>, locals: &Locals) -> records::Locals {
    records::Locals {
        owner: locals.owner.into(),
        variables: writer.entries(&locals.variables),
        keys: locals.keys.clone(),
        completed: write_list(writer, &locals.completed),
        held: locals.held.iter().map(|it| write_outgoing(writer, it)).collect(),
    }
}

fn write_outgoing(writer: &mut PartWriter<'_>, outgoing: &Outgoing) -> records::Outgoing {
    let destination = match outgoing {
        Outgoing::Send { port, .. } => port.as_ref().map(|it| Destination::Port(it.to_string())),
        &Outgoing::Reply { caller, status, ref headers, .. } => {
            let headers = headers.clone();
            Some(Destination::Reply(outgoing::Reply { caller, status: status.into(), headers }))
        }
        Outgoing::Start { instance, application, orchestration, .. } => {
            let (application, orchestration) =
                (application.as_deref().map(Into::into), orchestration.to_string());
            Some(Destination::Start(outgoing::Start {
                instance: instance.0,
                orchestration,
                application,
            }))
        }
    };
    records::Outgoing { subject: writer.value(&outgoing.subject()), destination }
}

pub(super) fn read(state: &State, parts: &Parts, stored: &records::Snapshot) -> Snapshot {
    let reader = Reader { state, parts: &parts.values };
    let activation = |it: &records::Activation| Activation {
        step: StepId(it.step),
        message: read_message(reader, &it.message),
    };
    Snapshot {
        root: read_frame(reader, &mut stored.frames.iter()),
        has_begun: stored.begun,
        activation: stored.activation.as_ref().map(activation),
    }
}

fn read_frame(reader: Reader<'_>, frames: &mut std::slice::Iter<'_, records::Frame>) -> Frame {
    let stored = frames.next().expect("a stored tree of frames is whole");
    let progress = match &stored.progress {
        None => Progress::Ready,
        Some(Stored::Receiving(it)) => Progress::Receiving { key: it.key, deadline: it.deadline },
        Some(Stored::Claiming(it)) => Progress::Claiming(it.keys.clone()),
        Some(Stored::Calling(callee)) => Progress::Calling(*callee),
        Some(Stored::DelayedUntil(until)) => Progress::Delayed(*until),
        Some(Stored::Awaiting(it)) => Progress::Awaiting {
            requests: it.requests.clone(),
            failed: (!it.failed.is_empty()).then(|| read_message(reader, &it.failed)),
        },
        Some(Stored::Iterating(it)) => {
            let items =
                if it.list.is_empty() { List::default().into() } else { reader.value(&it.list) };
            Progress::Iterating { items, next: it.index as usize }
        }
        Some(Stored::Undoing(it)) => {
            Progress::Undoing { scopes: read_list(reader, &it.list), left: it.index as usize }
        }
        Some(Stored::Scoped(it)) => {
            let phase = match it.phase() {
                frame::Phase::Running => Phase::Running { deadline: it.until },
                frame::Phase::Overdue => Phase::Overdue,
                frame::Phase::Pausing => Phase::Pausing { until: it.until() },
                frame::Phase::Handling => Phase::Handling,
            };
            Progress::Scoped { retries: it.retries, phase }
        }
        Some(Stored::Plain(it)) => {
            match Plain::try_from(*it).expect("a stored frame is of a known kind") {
                Plain::Listening => Progress::Listening,
                Plain::Inside => Progress::Inside,
                Plain::Layer => Progress::Layer,
                Plain::Done => Progress::Done,
            }
        }
    };
    Frame {
        step: StepId(stored.step),
        progress,
        inner: (0..stored.inner).map(|_| read_frame(reader, frames)).collect(),
        locals: stored.locals.as_ref().map(|locals| Box::new(read_locals(reader, locals))),
        is_failed: stored.is_failed(),
        position: stored.position,
    }
}

fn read_list(reader: Reader<'_>, tokens: &[Token]) -> List {
    if tokens.is_empty() {
        List::default()
    } else {
        reader.value(tokens).items().expect("a list was stored")
    }
}

fn read_message(reader: Reader<'_>, tokens: &[Token]) -> Message {
    reader.value(tokens).as_message().expect("a message was stored").clone()
}

fn read_locals(reader: Reader<'_>, stored: &records::Locals) -> Locals {
    Locals {
        owner: stored.owner(),
        variables: reader.entries(&stored.variables),
        keys: stored.keys.clone(),
        completed: read_list(reader, &stored.completed),
        held: stored.held.iter().map(|it| read_outgoing(reader, it)).collect(),
    }
}

fn read_outgoing(reader: Reader<'_>, stored: &records::Outgoing) -> Outgoing {
    let message = || read_message(reader, &stored.subject);
    match &stored.destination {
        None => Outgoing::Send { message: message(), port: None },
        Some(Destination::Port(port)) => {
            Outgoing::Send { message: message(), port: Some(port.as_str().into()) }
        }
        Some(Destination::Reply(it)) => Outgoing::Reply {
            message: message(),
            caller: it.caller,
            status: it.status as u16,
            headers: it.headers.clone(),
        },
        Some(Destination::Start(it)) => {
            let Value::Map(arguments) = reader.value(&stored.subject) else {
                unreachable!("a map was stored")
            };
            Outgoing::Start {
                instance: InstanceId(it.instance),
                application: it.application.as_deref().map(Into::into),
                orchestration: it.orchestration.as_str().into(),
                arguments,
            }
        }
    }
}
