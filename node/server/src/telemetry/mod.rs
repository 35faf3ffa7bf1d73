//! What a node tells of itself.

mod logging;
mod metrics;
mod narration;
mod otlp;
mod prometheus;
mod refusals;

pub use self::logging::{discreet, init_logging};
pub(crate) use self::metrics::Metrics;
pub(crate) use self::narration::Narrator;
pub(crate) use self::otlp::{Exporter, OtlpFlags, Spans};
pub(crate) use self::prometheus::render;
pub(crate) use self::refusals::Refusals;
