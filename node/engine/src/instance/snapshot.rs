//! An instance's frames and variables as a stored record.

use fermata_language::{StepId, Value};

use super::actor::Snapshot;
use super::parts::{PartWriter, Parts};
use super::{Activation, Frame, Locals, Progress};
use crate::ids::Id;
use crate::message_box::Parcel;
use crate::records::{self, frame, frame::Progress as Stored};
use crate::state::State;
use crate::state::values::Reader;

/// Returns the record, and the bodies that it refers to.
pub(super) fn write(
    state: &mut State,
    parts: &mut Parts,
    snapshot: &Snapshot,
) -> (records::Snapshot, Vec<Id>) {
    let mut writer = PartWriter::new(state, parts);
    let stored = records::Snapshot {
        locals: write_locals(&mut writer, &snapshot.locals),
        frames: snapshot.frame.iter().flat_map(Frame::walk).map(write_frame).collect(),
        begun: snapshot.has_begun,
        activation: snapshot.activation.as_ref().map(|it| records::Activation {
            step: it.step.0,
            message: writer.value(&Value::Message(it.parcel.message.clone())),
        }),
    };
    (stored, writer.finish())
}

fn write_locals(writer: &mut PartWriter<'_>, locals: &Locals) -> records::Locals {
    records::Locals {
        variables: writer.entries(&locals.variables),
        keys: locals.keys.iter().map(|(name, key)| (name.to_string(), *key)).collect(),
    }
}

fn write_frame(frame: &Frame) -> records::Frame {
    let progress = match &frame.progress {
        Progress::Ready => None,
        &Progress::Receiving { key, deadline } => {
            Some(Stored::Receiving(frame::Receiving { key, deadline }))
        }
        Progress::Claiming(keys) => Some(Stored::Claiming(frame::Claiming { keys: keys.clone() })),
        Progress::Delayed(until) => Some(Stored::DelayedUntil(*until)),
        Progress::Listening(branches) => Some(Stored::Listening(branches.len() as u32)),
        Progress::Inside(_) => Some(Stored::Inside(true)),
    };
    records::Frame { step: frame.step.0, progress }
}

pub(super) fn read(
    state: &State,
    parts: &Parts,
    stored: &records::Snapshot,
    chain: u32,
) -> Snapshot {
    let reader = Reader { state, parts: &parts.0 };
    let activation = stored.activation.as_ref().map(|it| {
        let Value::Message(message) = reader.value(&it.message) else {
            unreachable!("a message activates an instance")
        };
        Activation { step: StepId(it.step), parcel: Parcel { message, chain } }
    });
    Snapshot {
        frame: Some(read_frame(&mut stored.frames.iter())),
        locals: read_locals(reader, &stored.locals),
        has_begun: stored.begun,
        activation,
    }
}

fn read_locals(reader: Reader<'_>, stored: &records::Locals) -> Locals {
    Locals {
        variables: reader.entries(&stored.variables),
        keys: stored.keys.iter().map(|(name, key)| (name.as_str().into(), *key)).collect(),
    }
}

fn read_frame(frames: &mut std::slice::Iter<'_, records::Frame>) -> Frame {
    let stored = frames.next().expect("a stored tree of frames is whole");
    let progress = match &stored.progress {
        None => Progress::Ready,
        Some(Stored::Receiving(it)) => Progress::Receiving { key: it.key, deadline: it.deadline },
        Some(Stored::Claiming(it)) => Progress::Claiming(it.keys.clone()),
        Some(Stored::DelayedUntil(until)) => Progress::Delayed(*until),
        Some(Stored::Listening(count)) => {
            Progress::Listening((0..*count).map(|_| read_frame(frames)).collect())
        }
        Some(Stored::Inside(_)) => Progress::Inside(Box::new(read_frame(frames))),
    };
    Frame { step: StepId(stored.step), progress }
}
