//! Lineages: ids for work that are derived from what caused it, and not from when it is done.
//!
//! A delivery's idempotency key is derived from its lineage, so work that is repeated after a
//! restore gets the keys that it had the first time.
//!
//! Invariant: no two deliveries of one run share a key. A delivery shares a key with one of an
//! earlier run only if it comes from the same work and has the same content.

use fermata_language::Message;

use crate::PortId;
use crate::model::records::{MessageCopy, Provenance, Queued};
use crate::model::{Content, Id, RoutedMessage};
use crate::state::{State, restore_pause};

impl Provenance {
    /// The provenance of a message that has just come in by a port. During a restore pause it may
    /// be a lost message that is published again, so it gets no epoch, like the work in the backup.
    pub(crate) fn arrived(state: &State, port: &PortId, lineage: Option<Id>) -> Self {
        let epoch = Some(state.rewind.epoch())
            .filter(|epoch| *epoch > 0 && !restore_pause::is_paused(state, &port.application));
        Self { lineage, epoch, ..Self::default() }
    }

    /// The provenance of another message, which this one has caused.
    pub(crate) fn descend(self, lineage: Id) -> Self {
        Self {
            lineage: Some(lineage),
            epoch: self.epoch,
            is_volatile: self.is_volatile,
            is_of_alert: self.is_of_alert,
            ..Self::default()
        }
    }
}

impl RoutedMessage {
    pub(crate) fn lineage(&self, state: &mut State) -> Id {
        match self.provenance {
            Provenance { lineage: Some(lineage), .. } => lineage,
            // An instance of an earlier release sent the message, perhaps more than once under this
            // id.
            Provenance { sender: Some(_), .. } => state.new_id(),
            Provenance { sender: None, .. } => self.message.id().into(),
        }
    }

    /// Gives a new lineage to a message that an operator resumes, perhaps with another body. `only`
    /// is the id of its copy, if it goes to one subscriber that may have had it before.
    pub(crate) fn resumed(mut self, state: &mut State, only: Option<Id>) -> Self {
        let parent = only.unwrap_or_else(|| self.lineage(state));
        let content = Content::of(&self.message).digest;
        self.provenance.lineage = Some(parent.derive(&[b"resumed", &content.to_bytes()]));
        self
    }
}

impl MessageCopy {
    /// The copy's idempotency key at the port where it is `queued`.
    pub(crate) fn key(&self, queued: &Queued, port: &PortId) -> Id {
        let given = queued.key.or(queued.awaiter.and_then(|awaiter| awaiter.key));
        given.or_else(|| Some(self.provenance.lineage?.key_at(port))).unwrap_or(self.id)
    }

    /// The provenance of the response to this copy's delivery.
    pub(crate) fn provenance_of(&self, response: &Message, key: Id) -> Provenance {
        let content = Content::of(response).digest;
        self.provenance.descend(key.derive(&[b"response", &content.to_bytes()]))
    }
}
