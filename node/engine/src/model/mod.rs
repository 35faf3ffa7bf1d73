//! The types that all layers share. Nothing here reads or writes the state.

mod catalog;
mod computation;
pub(crate) mod content;
pub(crate) mod delivery;
mod effects;
mod ids;
mod limits;
pub(crate) mod message;
mod outcome;
pub(crate) mod packing;
pub(crate) mod rejection;
mod response;
mod store;
pub(crate) mod subscriptions;
pub(crate) mod time;
mod trace;
pub(crate) mod variables;
mod version;

/// The stored records, generated from `records/`.
#[expect(unreachable_pub, clippy::large_enum_variant, reason = "generated code")]
pub(crate) mod records {
    include!(concat!(env!("OUT_DIR"), "/records.rs"));
}

pub use self::catalog::Catalog;
pub use self::computation::{Computation, Computed};
pub(crate) use self::content::Content;
pub(crate) use self::delivery::QueueId;
pub use self::delivery::{Delivery, DeliveryId};
pub use self::effects::{AuditEntry, Effect, Notice, Reply, Shipment};
pub(crate) use self::ids::{Id, Ids};
pub use self::ids::{InstanceId, KeyId, PortId, Share};
pub use self::limits::Limits;
pub(crate) use self::message::RoutedMessage;
pub(crate) use self::outcome::Response;
pub use self::outcome::{Answer, Failure, FailureKind, Outcome};
pub use self::packing::{Chunk, prepare_received};
pub use self::records::Status as InstanceState;
pub use self::rejection::Rejection;
pub use self::store::{Change, MemoryStore, Store};
pub(crate) use self::time::Millis;
pub use self::trace::{Span, SpanKind, Trace};
pub use self::variables::VariableView;
pub use self::version::Version;
