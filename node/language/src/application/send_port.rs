//! Send ports: where messages leave.

use std::num::NonZeroU32;

use jiff::SignedDuration;

use crate::{
    Decimal, Expression, Name, Rate, Selector, SendEndpoint, Stage, Template, Track, Unclaimed,
    Window,
};

#[derive(Debug)]
pub struct SendPort {
    pub name: Name,
    pub primary: TransportConfig,
    pub backup: Option<TransportConfig>,
    /// Present if the port has a `filter`.
    pub subscription: Option<Selector>,
    /// Attempts in flight.
    pub concurrency: NonZeroU32,
    /// These two hold back attempts by the primary transport, in the whole cluster.
    pub rate: Option<Rate>,
    pub window: Option<Window>,
    pub order: Order,
    pub is_at_most_once: bool,
    /// What it would suspend is published as a failed message.
    pub routes_failures: bool,
    pub track: Track,
    pub maps: Vec<Name>,
    pub envelope: Option<Envelope>,
    /// Applied in order, last of all.
    pub encode: Vec<Stage>,
    /// The types that a response may have. Empty if responses are ignored.
    pub reply: Vec<Name>,
    /// What becomes of the response to a request that has been cancelled.
    pub unclaimed: Unclaimed,
}

/// How a send port puts sets of X12 or EDIFACT into interchanges.
#[derive(Debug)]
pub struct Envelope {
    /// The options that are text over `message`, by their keys.
    pub(crate) texts: Vec<(&'static str, Template)>,
    /// Those that replace the standard's own, by their keys.
    pub(crate) separators: Vec<(&'static str, char)>,
    pub(crate) is_test: bool,
    pub(crate) asks_receipt: bool,
    pub(crate) has_line_breaks: bool,
    /// No control number of an interchange or a group is lower.
    pub start: u32,
    /// An interchange is closed when it has this many sets, or its first has waited this long.
    pub count: u32,
    pub wait: SignedDuration,
}

impl SendPort {
    pub fn transport(&self, is_backup: bool) -> &TransportConfig {
        self.backup.as_ref().filter(|_| is_backup).unwrap_or(&self.primary)
    }

    /// The primary one, and the backup's.
    pub fn endpoints(&self) -> impl Iterator<Item = &SendEndpoint> {
        std::iter::once(&self.primary).chain(&self.backup).map(|it| &it.endpoint)
    }
}

/// A send port's primary or backup transport, and how its attempts are made.
#[derive(Debug)]
pub struct TransportConfig {
    pub endpoint: SendEndpoint,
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
    /// Whether an HTTP status is retried where no list says otherwise.
    pub fn is_transient(status: u16) -> bool {
        matches!(status, 408 | 425 | 429 | 500..)
    }

    pub fn covers_status(&self, status: u16) -> bool {
        match &self.statuses {
            Some(statuses) => statuses.contains(&status),
            None => Self::is_transient(status),
        }
    }
}
