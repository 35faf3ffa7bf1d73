//! What a node records of itself: its log, its counters and its spans.

mod counters;
mod events;
mod logging;
mod reasons;
mod refusals;
mod spans;

pub(crate) use self::counters::{Latencies, Metrics};
pub(crate) use self::events::EventLogger;
pub use self::logging::init_logging;
pub(crate) use self::reasons::cause;
pub use self::reasons::discreet;
pub(crate) use self::refusals::Refusals;
pub(crate) use self::spans::Spans;
