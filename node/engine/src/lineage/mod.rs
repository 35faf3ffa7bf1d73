//! Lineages: names for work that follow from what has caused it, and not from when it is done.
//!
//! A delivery's idempotency key follows from its lineage, so work that is done again after a
//! restore has the keys that it had the first time.
//!
//! Invariant: no two deliveries of one run share a key, and a delivery shares one with an earlier
//! run only if it comes from the same work and says the same.

mod content;
pub(crate) mod salts;

use fermata_language::Message;

pub(crate) use self::content::{Content, digest_of, names_arrival_time};
use crate::PortId;
use crate::ids::Id;
use crate::message_box::Parcel;
use crate::records::{MessageCopy, Provenance, Queued};
use crate::rewind::standstill;
use crate::state::State;

impl Id {
    /// The lineage of something that this has caused. `parts` tell it from all else that this causes.
    pub(crate) fn derive(self, parts: &[&[u8]]) -> Self {
        Self::hash([&self.to_bytes()[..]].iter().chain(parts))
    }

    pub(crate) fn to_bytes(self) -> [u8; 16] {
        self.bits().to_be_bytes()
    }

    /// The idempotency key of the delivery that a message of this lineage has at a port.
    pub(crate) fn key_at(self, port: &PortId) -> Self {
        self.derive(&[b"port", port.application.as_bytes(), port.port.as_bytes()])
    }
}

impl Provenance {
    /// Of what has just come in by a port. During a standstill it may be a lost message that is
    /// published again, so it gets no era, like the work in the backup.
    pub(crate) fn arrived(state: &State, port: &PortId, lineage: Option<Id>) -> Self {
        let era = Some(state.rewind.era())
            .filter(|era| *era > 0 && !standstill::is_on(state, &port.application));
        Self { lineage, era, ..Self::default() }
    }

    /// Of another message, which this one has led to.
    pub(crate) fn descend(self, lineage: Id) -> Self {
        Self {
            lineage: Some(lineage),
            era: self.era,
            is_volatile: self.is_volatile,
            ..Self::default()
        }
    }
}

impl Parcel {
    pub(crate) fn lineage(&self, state: &mut State) -> Id {
        match self.provenance {
            Provenance { lineage: Some(lineage), .. } => lineage,
            // An instance of an earlier release has sent it, perhaps more than once under this id.
            Provenance { sender: Some(_), .. } => state.new_id(),
            Provenance { sender: None, .. } => self.message.id().into(),
        }
    }

    /// An operator has it routed again, perhaps with another body. `only` is the id of its copy, if
    /// it goes to a subscriber that may have had it before.
    pub(crate) fn resumed(mut self, state: &mut State, only: Option<Id>) -> Self {
        let parent = only.unwrap_or_else(|| self.lineage(state));
        let content = Content::of(&self.message).digest;
        self.provenance.lineage = Some(parent.derive(&[b"resumed", &content.to_bytes()]));
        self
    }
}

impl MessageCopy {
    /// Its idempotency key at the port where it is `queued`.
    pub(crate) fn key(&self, queued: &Queued, port: &PortId) -> Id {
        let given = queued.key.or(queued.awaiter.and_then(|awaiter| awaiter.key));
        given.or_else(|| Some(self.provenance.lineage?.key_at(port))).unwrap_or(self.id)
    }

    /// Of the response that its delivery has got.
    pub(crate) fn provenance_of(&self, response: &Message, key: Id) -> Provenance {
        let content = Content::of(response).digest;
        self.provenance.descend(key.derive(&[b"response", &content.to_bytes()]))
    }
}
