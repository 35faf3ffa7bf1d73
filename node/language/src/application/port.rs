//! Ports: where messages enter and leave.

use std::num::NonZeroU32;

use jiff::SignedDuration;

use crate::{Decimal, Name, Selector, Template};

#[derive(Debug)]
pub struct ReceivePort {
    pub name: Name,
    pub transport: ReceiveTransport,
    /// The types that may arrive here, of which exactly one must recognise a message.
    pub types: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReceiveTransport {
    Api,
    File(FileSource),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileSource {
    /// Relative to the node's files root, and never climbing out of it.
    pub folder: String,
    /// A valid `globset` pattern for a file's name. Letter case does not matter.
    pub pattern: String,
    pub settle: SignedDuration,
}

#[derive(Debug)]
pub struct SendPort {
    pub name: Name,
    pub transport: SendTransport,
    /// Present if the port has a `filter`.
    pub subscription: Option<Selector>,
    pub retry: Retry,
    /// For one attempt.
    pub timeout: SignedDuration,
    /// Attempts in flight.
    pub concurrency: NonZeroU32,
}

#[derive(Debug)]
pub enum SendTransport {
    File(FileTarget),
}

#[derive(Debug)]
pub struct FileTarget {
    /// Relative to the node's files root, and never climbing out of it.
    pub folder: String,
    /// Over `message` and `settings`. Absent: the message's id and the format's extension.
    pub name: Option<Template>,
    pub exists: Exists,
}

/// What to do when a file of the same name is already there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exists {
    Rename,
    Overwrite,
    Fail,
}

#[derive(Clone, Debug)]
pub struct Retry {
    /// Retries after the first attempt.
    pub count: u32,
    pub interval: SignedDuration,
    /// What each retry multiplies the interval by; at least 1.
    pub backoff: Decimal,
}
