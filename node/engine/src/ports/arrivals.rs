//! Notes in the journal what has come in by a port.

use fermata_language::{Message, Packed, Payload};

use crate::PortId;
use crate::model::Id;
use crate::state::State;
use crate::tracking::{self, Kind, Note, Of};

/// Where a message that has come in is from.
#[derive(Clone, Copy, Default)]
pub(crate) struct Source<'a> {
    /// What the port was given, if that is known.
    pub(crate) payload: Option<&'a Payload>,
    pub(crate) packed: Option<&'a Packed>,
    /// An id for the payload, if it has become other messages too.
    pub(crate) shared_as: Option<Id>,
    /// The port had refused it, and what it was given then is in the trail already.
    pub(crate) is_reread: bool,
    /// The batch that it is an item of.
    pub(crate) batch: Option<Id>,
    /// The message that an operator repeats with it.
    pub(crate) repeats: Option<Id>,
}

pub(crate) fn note(state: &mut State, port: &PortId, message: &Message, source: Source<'_>) {
    let Source { payload, packed, shared_as, is_reread, batch, repeats } = source;
    let by = repeats.map(|_| state.by_operator()).unwrap_or_default();
    let note = Note {
        detail: &by,
        related: repeats.or(batch),
        has_passed: !is_reread,
        bytes_id: shared_as,
        bytes: payload.map(|it| &it.bytes),
        packed,
        charset: payload.and_then(|it| it.charset.as_deref()),
        is_alone: shared_as.is_none() && payload.is_some(),
        ..Note::at_port(&port.application, &port.port)
    };
    let kind = if repeats.is_some() { Kind::Republished } else { Kind::Received };
    tracking::note(state, kind, Of::Message(message), note);
}
