//! Bounds on what users' documents, definitions and expressions may cost.

use std::time::{Duration, Instant};

use jiff::Timestamp;

/// Exceeding one gives an error that names it.
#[derive(Clone, Debug)]
pub struct Limits {
    /// The size of a message's body, received or constructed.
    pub message_bytes: usize,
    /// The size of all of an application's files.
    pub application_bytes: usize,
    /// The nesting of XML, JSON, YAML, an expression or a computed value.
    pub nesting: usize,
    /// The work of one evaluation, in units of about one operator, item or 64 bytes of text.
    pub expression_cost: u64,
    /// The weight of a computed value, and what one evaluation may allocate.
    pub value_bytes: usize,
    /// How long one XSLT map may run.
    pub xslt_time: Duration,
    /// What that is measured with. With none, a map's time is not limited.
    pub clock: Option<Clock>,
}

/// The host's clocks, since this crate reads none of its own.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub instant: fn() -> Instant,
    /// For a map that asks for the date, where no instance or message supplies it.
    pub now: fn() -> Timestamp,
}

impl Limits {
    /// The highest `nesting` that an operator may set. Code that recurses over a document or a
    /// value relies on it: a stack overflow cannot be caught.
    pub const NESTING_MAX: usize = 256;

    /// The stack that a thread needs to work on input nested [`Self::NESTING_MAX`] deep.
    pub const STACK_BYTES: usize = 16 << 20;
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_bytes: 32 << 20,
            application_bytes: 16 << 20,
            nesting: 128,
            expression_cost: 10_000_000,
            value_bytes: 64 << 20,
            xslt_time: Duration::from_secs(30),
            clock: None,
        }
    }
}
