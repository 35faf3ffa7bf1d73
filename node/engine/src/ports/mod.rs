//! Where messages enter and leave the message box: intake at receive ports, and attempts at send ports.

mod acknowledgements;
pub(crate) mod arrivals;
pub(crate) mod batches;
pub(crate) mod dispatch;
pub(crate) mod envelopes;
mod health;
pub(crate) mod inbound;
pub(crate) mod ingest;
pub(crate) mod intake;
pub(crate) mod pace;
pub(crate) mod pieces;
pub(crate) mod refused;
pub(crate) mod schedules;
pub(crate) mod settle;
pub(crate) mod staged;

pub use self::ingest::{Ingest, IngestContent, IngestItem, Ingested, PollerId};
pub use self::intake::{Idempotency, Publication, Published};
pub use self::refused::{Reread, Unread};
