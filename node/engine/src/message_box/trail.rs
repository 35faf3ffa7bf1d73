//! Notes in the journal what becomes of a message's copies.

use super::keys::Key;
use crate::InstanceId;
use crate::model::records::message_copy::Place;
use crate::model::records::suspended::Resume;
use crate::model::records::{MessageCopy, Suspended};
use crate::model::{Id, RoutedMessage};
use crate::state::State;
use crate::tracking::{self, Kind, Note, Of};
use crate::without_unseen;

impl MessageCopy {
    /// A note of something that happens where the copy is.
    pub(crate) fn note(&self) -> Note<'_> {
        let (port, orchestration) = match &self.place {
            Some(Place::Queued(it)) => (Some(&*it.port), None),
            Some(Place::Suspended(Suspended { resume: Some(resume), .. })) => match resume {
                Resume::SendPort(it) => (Some(&*it.port), None),
                Resume::RefusedBy(port) => (Some(&**port), None),
                Resume::Orchestration(name) => (None, Some(&**name)),
                Resume::Nowhere(_) | Resume::Item(_) => (None, None),
            },
            _ => (None, None),
        };
        Note {
            application: &self.owner,
            port,
            orchestration,
            provenance: self.provenance,
            ..Note::default()
        }
    }
}

/// A copy has come to rest: in a queue, in a mailbox, or suspended.
pub(super) fn parked(state: &mut State, copy: &MessageCopy) {
    let (of, note) = (Of::Copy(copy), Note { copy: Some(copy.id), ..copy.note() });
    match &copy.place {
        Some(Place::Queued(_)) => tracking::note(state, Kind::Queued, of, note),
        Some(Place::Suspended(it)) => {
            let detail = without_unseen(&it.reason, |it| it == copy.owner);
            tracking::note(state, Kind::Suspended, of, Note { detail, ..note });
        }
        // The mailbox notes that, since it knows the key.
        Some(Place::Held(_)) | None => {}
    }
}

pub(super) fn held(state: &mut State, copy: &MessageCopy, key: &Key) {
    let orchestration = Some(&*key.record.orchestration);
    tracking::note(
        state,
        Kind::Held,
        Of::Copy(copy),
        Note { orchestration, copy: Some(copy.id), ..copy.note() },
    );
}

pub(crate) fn note_copy(
    state: &mut State,
    kind: Kind,
    copy: &MessageCopy,
    detail: &str,
    related: Option<Id>,
) {
    tracking::note(state, kind, Of::Copy(copy), Note { detail, related, ..copy.note() });
}

pub(crate) fn taken(
    state: &mut State,
    routed: &RoutedMessage,
    (application, orchestration): (&str, &str),
    instance: InstanceId,
) {
    let (orchestration, related, provenance) =
        (Some(orchestration), Some(instance.0), routed.provenance);
    let note = Note { application, orchestration, related, provenance, ..Note::default() };
    tracking::note(state, Kind::Taken, Of::Message(&routed.message), note);
}
