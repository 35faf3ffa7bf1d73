//! The ports' transports. Each is a folder with its options, their help text and its I/O, and a line
//! in [`TRANSPORTS`].
//!
//! A transport that polls implements [`source::Source`], and one that sends implements
//! [`sink::Sink`]. The server drives both, so a transport knows nothing of the cluster.
//!
//! Layers, lowest first:
//! 1. `blocking`, `disk`, `own_files`, `tls`
//! 2. `sink`, `source`, `volume`
//! 3. `api`, `discard`, `file`, `http`, `schedule`, `worker`

mod api;
pub mod blocking;
mod discard;
mod disk;
pub mod file;
pub mod http;
pub mod own_files;
mod schedule;
pub mod sink;
pub mod source;
mod tls;
pub mod volume;
pub mod worker;

use fermata_language::transport::Transports;

// What an attempt has staged can outlive its port, so these work from the committed place alone.
// Only `file` stages. A second such transport must make its places tell the two apart.
pub use self::file::{recall, unstage};

/// In the order in which errors and the JSON Schema list them.
pub static TRANSPORTS: Transports = &[
    &api::RECEIVE,
    &http::RECEIVE,
    &file::RECEIVE,
    &schedule::RECEIVE,
    &file::SEND,
    &http::SEND,
    &worker::SEND,
    &discard::SEND,
];
