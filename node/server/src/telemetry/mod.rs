//! What a node tells of itself.

mod logging;
mod metrics;
mod narration;

pub use self::logging::init_logging;
pub(crate) use self::metrics::{Metrics, render};
pub(crate) use self::narration::Narrator;
