//! A Fermata node: it hosts the engine over storage, serves the API, and runs the ports' adapters.
//!
//! Invariant: the engine decides and the server acts, and nothing that the engine has decided
//! leaves the node before it has committed. `partition` is the one place that sees to that.

mod adapters;
mod api;
mod config;
mod error;
mod node;
mod partition;
mod telemetry;

pub use config::{Config, LogFormat};
pub use error::NodeError;
pub use node::Node;
pub use telemetry::init_logging;
