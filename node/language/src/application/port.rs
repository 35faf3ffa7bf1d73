//! Ports: where messages enter and leave.

use std::num::NonZeroU32;
use std::sync::Arc;

use jiff::SignedDuration;

use crate::{Decimal, Expression, Name, Schedule, Selector, Template, Unclaimed};

#[derive(Debug)]
pub struct ReceivePort {
    pub name: Name,
    pub transport: ReceiveTransport,
    /// The types that may arrive here, of which exactly one must recognise a message.
    pub types: Vec<Name>,
    pub map: Option<Name>,
    /// Applied after the map.
    pub split: Option<Arc<Split>>,
    /// The caller waits for a reply.
    pub is_two_way: bool,
    /// What it would suspend is published as a failed message.
    pub routes_failures: bool,
}

/// How a batch is taken apart.
#[derive(Debug)]
pub struct Split {
    /// Over `body` and `settings`.
    pub items: Expression,
    pub item_type: Name,
    /// A bad item fails alone.
    pub is_recoverable: bool,
    /// Any batch may have no items, and not only one that is plainly empty.
    pub allows_empty: bool,
}

#[derive(Debug)]
pub enum ReceiveTransport {
    Api,
    File(FileSource),
    /// The port has exactly one type, and no map that is XSLT.
    Schedule(Box<Schedule>),
}

impl ReceiveTransport {
    /// As `receive` spells it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Api => "api",
            Self::File(_) => "file",
            Self::Schedule(_) => "schedule",
        }
    }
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
    pub primary: Carrier,
    pub backup: Option<Carrier>,
    /// Present if the port has a `filter`.
    pub subscription: Option<Selector>,
    /// Attempts in flight.
    pub concurrency: NonZeroU32,
    pub order: Order,
    pub is_at_most_once: bool,
    /// What it would suspend is published as a failed message.
    pub routes_failures: bool,
    pub map: Option<Name>,
    /// The types that a response may have. Empty if responses are ignored.
    pub reply: Vec<Name>,
    /// What becomes of the response to a request that has been cancelled.
    pub unclaimed: Unclaimed,
}

impl SendPort {
    pub fn carrier(&self, is_backup: bool) -> &Carrier {
        self.backup.as_ref().filter(|_| is_backup).unwrap_or(&self.primary)
    }
}

/// A transport, and how hard it is tried.
#[derive(Debug)]
pub struct Carrier {
    pub transport: SendTransport,
    pub retry: Retry,
    /// For one attempt.
    pub timeout: SignedDuration,
}

#[derive(Debug)]
pub enum Order {
    Unordered,
    /// One message at a time.
    Total,
    /// One at a time for each value of this expression over `message` and `settings`.
    By(Expression),
}

#[derive(Debug)]
pub enum SendTransport {
    File(FileTarget),
    Http(HttpTarget),
    Worker,
    Discard,
}

impl SendTransport {
    /// As `send` spells it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::File(_) => "file",
            Self::Http(_) => "http",
            Self::Worker => "worker",
            Self::Discard => "discard",
        }
    }

    /// Where it sends, with no secret and nothing of a message filled in.
    pub fn address(&self) -> &str {
        match self {
            Self::File(file) => &file.folder,
            Self::Http(http) => &http.address,
            Self::Worker | Self::Discard => "",
        }
    }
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

#[derive(Debug)]
pub struct HttpTarget {
    pub method: &'static str,
    /// This and the headers are over `message`, `settings` and secrets.
    pub url: Template,
    /// The URL for people to read.
    pub address: String,
    pub headers: Vec<(Name, Template)>,
    /// The hosts that a message may choose among, in lower case, each with or without a port.
    pub hosts: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Retry {
    /// Retries after the first attempt.
    pub count: u32,
    pub interval: SignedDuration,
    /// What each retry multiplies the interval by; at least 1.
    pub backoff: Decimal,
    /// The statuses that are retried, if not the usual ones.
    pub statuses: Option<Vec<u16>>,
}

impl Retry {
    pub fn covers_status(&self, status: u16) -> bool {
        match &self.statuses {
            Some(statuses) => statuses.contains(&status),
            None => matches!(status, 408 | 425 | 429 | 500..),
        }
    }
}
