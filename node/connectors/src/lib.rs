//! The ports' transports. Each is a folder with its options, their help text and its I/O, and a line
//! in [`TRANSPORTS`].
//!
//! A transport that polls implements [`source::Source`], and one that sends implements
//! [`sink::Sink`]. The server drives both, so a transport knows nothing of the cluster.
//!
//! Layers, lowest first:
//! 1. `blocking`, `own_files`
//! 2. `sink`, `source`
//! 3. `api`, `discard`, `file`, `http`, `schedule`, `worker`

mod api;
pub mod blocking;
mod discard;
pub mod file;
pub mod http;
pub mod own_files;
mod schedule;
pub mod sink;
pub mod source;
pub mod worker;

use fermata_language::transport::Transports;

/// In the order in which errors and the JSON Schema list them.
pub static TRANSPORTS: Transports = &[
    &api::RECEIVE,
    &file::RECEIVE,
    &schedule::RECEIVE,
    &file::SEND,
    &http::SEND,
    &worker::SEND,
    &discard::SEND,
];
