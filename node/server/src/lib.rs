//! A Fermata node: it hosts the engine over storage, serves the API, and runs the ports' adapters.
//!
//! ```text
//! api, adapters ─▶ cluster: finds the partition's leader ─▶ calls: run there ─▶ partition
//! ```
//!
//! Invariant: the engine decides and the server acts, and nothing that the engine has decided
//! leaves the node before it has committed. `partition` is the one place that sees to that.

mod adapters;
mod admission;
mod api;
mod backup;
mod calls;
mod cluster;
mod config;
mod error;
mod listener;
mod node;
mod partition;
mod refusal;
mod security;
mod supervisor;
mod telemetry;

/// What nodes say to each other, generated from `peer.proto`.
#[expect(unreachable_pub, clippy::allow_attributes, reason = "generated code")]
mod peer {
    tonic::include_proto!("fermata.peer");
}

pub use adapters::is_temporary;
pub use adapters::xslt::{check_stylesheets, transform};
pub use backup::check_backup;
pub use cluster::{Recovery, recover};
pub use config::{Config, LogFormat, peer_address};
pub use error::NodeError;
pub use node::{Entrance, Node};
pub use telemetry::{discreet, init_logging};
