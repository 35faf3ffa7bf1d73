//! The ports' transports. Each is a folder with its options, their help text and its I/O, and a line
//! in [`TRANSPORTS`].
//!
//! A transport that polls implements [`source::Source`], and one that sends implements
//! [`sink::Sink`]. The server drives both, so a transport knows nothing of the cluster.
//!
//! Layers, lowest first:
//! 1. `blocking`, `disk`, `header`, `own_files`, `pem`
//! 2. `probe`, `tls`
//! 3. `sink`, `source`, `volume`
//! 4. `net`
//! 5. `amqp`, `api`, `discard`, `file`, `http`, `schedule`, `smtp`, `sql`, `worker`
//! 6. `remote`, `stages`

mod amqp;
mod api;
pub mod blocking;
mod discard;
mod disk;
pub mod file;
mod header;
pub mod http;
mod net;
pub mod own_files;
pub mod pem;
pub mod probe;
mod remote;
pub mod schedule;
pub mod sink;
mod smtp;
pub mod source;
mod sql;
pub mod stages;
mod tls;
pub mod volume;
pub mod worker;

use fermata_language::transport::Transports;

// What an attempt has staged can outlive its port, so these work from the committed place alone.
// They can reach only what `file` has staged. A delivery to any other place is put in doubt.
pub use self::file::{recall, unstage};

/// In the order in which errors and the JSON Schema list them.
pub static TRANSPORTS: Transports = &[
    &api::RECEIVE,
    &http::RECEIVE,
    &file::RECEIVE,
    &remote::SFTP_RECEIVE,
    &remote::FTP_RECEIVE,
    &sql::RECEIVE,
    &amqp::RECEIVE,
    &schedule::RECEIVE,
    &file::SEND,
    &remote::SFTP_SEND,
    &remote::FTP_SEND,
    &http::SEND,
    &sql::SEND,
    &amqp::SEND,
    &smtp::SEND,
    &worker::SEND,
    &discard::SEND,
];
