//! The message box and instance actors of one partition, as a pure, synchronous state machine.
//!
//! Time and a seed come from the caller, and rows from a [`Store`]. The caller runs commands and
//! [`Engine::work`], then calls [`Engine::seal`], commits everything written since the last seal as
//! one batch, and only then acts on the effects and lets any answer out.
//!
//! Invariant: whatever is in memory at a seal can be rebuilt from the rows, so a new engine over
//! the committed rows carries on where this one stopped.

mod audit;
mod catalog;
mod causes;
mod effects;
mod engine;
mod exchange;
mod ids;
mod inspect;
mod instance;
mod limits;
mod lineage;
mod message_box;
pub mod rehearsal;
mod rejection;
mod rewind;
mod state;
mod steps;
mod store;
mod time;
mod traces;

/// What is stored, generated from `records/`.
#[expect(unreachable_pub, reason = "generated code")]
mod records {
    include!(concat!(env!("OUT_DIR"), "/records.rs"));
}

pub use audit::{AuditEntry, Subject};
pub use catalog::{Catalog, Inheritance, UnusedOverrides, Version, WorkInHand};
pub use causes::CauseId;
pub use effects::{Effect, Notice};
pub use engine::Engine;
pub use exchange::{Fence, Share, Shipment};
pub use ids::{InstanceId, KeyId, PortId, SLOTS};
pub use inspect::*;
pub use instance::repair::{Input, Repair, Repaired};
pub use limits::Limits;
pub use message_box::{
    Delivery, DeliveryId, Failure, FileClaim, FileContent, FileWatcher, Idempotency, Outcome,
    PortFailure, Publication, Published, Reply, Reread, Resumed, Setback, TakenFile, Unread,
    without_unseen,
};
pub use rejection::Rejection;
pub use state::{ACCUMULATING_TABLES, Count, Counts, SAMPLE_MILLIS, SAMPLES};
pub use store::{Change, MemoryStore, Store};
pub use traces::{Span, SpanKind, Trace};
