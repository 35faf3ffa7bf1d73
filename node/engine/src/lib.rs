//! The message box and instance actors of one partition, as a pure, synchronous state machine.
//!
//! Time and a seed come from the caller, and rows from a [`Store`]. The caller runs commands and
//! [`Engine::work`], then calls [`Engine::seal`], commits everything written since the last seal as
//! one batch, and only then acts on the effects and lets any answer out.
//!
//! Invariant: whatever is in memory at a seal can be rebuilt from the rows, so a new engine over
//! the committed rows carries on where this one stopped.
//!
//! Layers, lowest first:
//! 1. `model`
//! 2. `state`
//! 3. `exchange`, `tracking`
//! 4. `callers`
//! 5. `instance`
//! 6. `message_box`
//! 7. `ports`, `turn`
//! 8. `deployment`, `steps`
//! 9. `operator`
//! 10. `engine`
//! 11. `inspect`
//! 12. `alerts`
//! 13. `test_runner`

mod alerts;
mod callers;
mod deployment;
mod engine;
mod exchange;
mod inspect;
mod instance;
mod message_box;
mod model;
mod operator;
mod ports;
mod state;
mod steps;
pub mod test_runner;
mod tracking;
mod turn;

pub use deployment::{Inheritance, KeptOverrides, PendingWork};
pub use engine::{Engine, Subject};
pub use exchange::Fence;
pub use inspect::{
    Among, Attachment, CauseView, EventView, HeldView, HopView, InstanceDetail, InstanceQuery,
    InstanceView, MessageQuery, MessageState, MessageView, Page, Paging, Period, PortActivity,
    PortFailure, Standing, StepView, TrackQuery, TrackedView, TrackingStatus, WaitView,
    body_revision,
};
pub use message_box::without_unseen;
pub use model::{
    Answer, AuditEntry, Catalog, Change, Chunk, Computation, Computed, Delivery, DeliveryId,
    Effect, Failure, FailureKind, InstanceId, InstanceState, KeyId, Limits, MemoryStore, Notice,
    Outcome, PortId, Rejection, Reply, Share, Shipment, Span, SpanKind, Store, Trace, VariableView,
    Version, prepare_received,
};
pub use operator::{Erased, Erasure, Input, Repair, Repaired, Republication, Resumed, Upgraded};
pub use ports::{
    Idempotency, Ingest, IngestContent, IngestItem, Ingested, PollerId, Publication, Published,
    Reread, Unread,
};
pub use state::{
    ACCUMULATING_TABLES, BULKY_TABLES, CauseId, Count, Counts, SAMPLE_MILLIS, SAMPLES,
};
