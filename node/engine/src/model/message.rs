//! A message, with the context that travels with it.

use fermata_language::{Message, Name, SendPort};

use super::ids::Id;
use super::records::{Chain, Provenance, provenance::Enveloped};
use crate::Trace;

/// A message that is being routed, with its chain, trace and provenance.
#[derive(Clone)]
pub(crate) struct RoutedMessage {
    pub(crate) message: Message,
    pub(crate) chain: Chain,
    /// The subscriber that takes it must reply to the message's caller.
    pub(crate) owes_reply: bool,
    pub(crate) trace: Option<Trace>,
    pub(crate) provenance: Provenance,
}

impl RoutedMessage {
    /// A message that starts a new chain.
    pub(crate) fn new(message: Message, trace: Option<Trace>, provenance: Provenance) -> Self {
        let chain = Chain::starting_at(message.id().into());
        Self { chain, message, owes_reply: false, trace, provenance }
    }
}

impl From<Message> for RoutedMessage {
    fn from(message: Message) -> Self {
        Self::new(message, None, Provenance::default())
    }
}

impl Provenance {
    pub(crate) fn is(&self, state: Enveloped) -> bool {
        self.enveloped == Some(state.into())
    }

    /// Whether the next attempt at this port only addresses the message, for an interchange.
    pub(crate) fn awaits_envelope(&self, port: &SendPort) -> bool {
        self.is(Enveloped::Addressed) || (self.lacks_address() && port.envelope.is_some())
    }

    pub(crate) fn lacks_address(&self) -> bool {
        !self.is(Enveloped::Addressed) && !self.is(Enveloped::Sealed)
    }
}

impl Chain {
    pub(crate) fn starting_at(id: Id) -> Self {
        Self { origin: id.bits() as u64, ..Self::default() }
    }

    pub(crate) fn next(self) -> Self {
        Self { length: self.length.saturating_add(1), ..self }
    }
}

pub(crate) fn file_name(message: &Message) -> Option<Name> {
    message.properties().get("FileName")?.to_text().ok()
}

/// The port that a message came in by.
pub(crate) fn arrival_port(message: &Message) -> Option<Name> {
    message.properties().get("Port")?.to_text().ok()
}
