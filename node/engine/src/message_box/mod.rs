//! The message box: every message is published here, and each matching subscription gets a copy.
//!
//! Invariant: a published message is handed to an instance, or has a copy that is held in a
//! mailbox, queued at a port or suspended. Only an operator or `unclaimed: discard` drops one.

pub(crate) mod copies;
pub(crate) mod intake;
pub(crate) mod keys;
pub(crate) mod mailbox;
mod near_misses;
pub(crate) mod outbound;
pub(crate) mod routing;
mod subscriptions;
pub(crate) mod suspension;

use fermata_language::Message;

pub use self::intake::{FileClaim, FileContent, Idempotency, Publication, Published, TakenFile};
pub(crate) use self::outbound::Dispatcher;
pub use self::outbound::{Delivery, DeliveryId, Outcome};
pub(crate) use self::subscriptions::{Subscriptions, selects};

/// A message on its way.
#[derive(Clone)]
pub(crate) struct Parcel {
    pub(crate) message: Message,
    /// How many messages led to this one with no wait on a timer or port.
    pub(crate) chain: u32,
}

impl From<Message> for Parcel {
    fn from(message: Message) -> Self {
        Self { message, chain: 0 }
    }
}
