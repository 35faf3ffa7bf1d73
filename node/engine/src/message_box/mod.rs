//! The message box: every message is published here, and each matching subscription gets a copy.
//!
//! Invariant: a published message is handed to an instance, or has a copy that is held in a
//! mailbox, queued at a port or suspended. Only an operator or `unclaimed: discard` drops one.

pub(crate) mod batches;
pub(crate) mod callers;
mod chains;
pub(crate) mod copies;
mod cursors;
mod failures;
pub(crate) mod files;
pub(crate) mod filter_faults;
mod health;
pub(crate) mod intake;
pub(crate) mod keys;
pub(crate) mod loans;
pub(crate) mod mailbox;
mod near_misses;
pub(crate) mod outbound;
pub(crate) mod refused;
pub(crate) mod routing;
pub(crate) mod schedules;
mod subscriptions;
pub(crate) mod suspension;
pub(crate) mod trail;

use fermata_language::Message;

pub use self::callers::Reply;
pub(crate) use self::cursors::{Cursors, Reader};
pub use self::files::{FileClaim, FileContent, FileWatcher, TakenFile};
pub use self::health::PortFailure;
pub use self::intake::{Idempotency, Publication, Published};
pub use self::near_misses::without_unseen;
pub(crate) use self::outbound::Dispatcher;
pub use self::outbound::{Delivery, DeliveryId, Failure, Outcome, Setback};
pub use self::refused::{Reread, Unread};
pub(crate) use self::subscriptions::{SubscriberId, Subscriptions, selects};
pub use self::suspension::Resumed;
use crate::Trace;
use crate::records::{Chain, Provenance};

/// A message on its way.
#[derive(Clone)]
pub(crate) struct Parcel {
    pub(crate) message: Message,
    pub(crate) chain: Chain,
    /// Whatever takes it is expected to answer the message's caller.
    pub(crate) owes_reply: bool,
    pub(crate) trace: Option<Trace>,
    pub(crate) provenance: Provenance,
}

impl Parcel {
    /// It starts a chain.
    pub(crate) fn new(message: Message, trace: Option<Trace>) -> Self {
        let (chain, provenance) = (Chain::starting_at(message.id().into()), Provenance::default());
        Self { chain, message, owes_reply: false, trace, provenance }
    }
}

impl From<Message> for Parcel {
    fn from(message: Message) -> Self {
        Self::new(message, None)
    }
}
