//! What an expression can see.

use std::cell::Cell;

use jiff::Timestamp;
use ulid::Ulid;

use crate::{Map, MessageId, Value};

pub trait Scope {
    fn variable(&self, name: &str) -> Option<Value>;

    /// Engine time, or `None` where `now()` is an error.
    fn now(&self) -> Option<Timestamp> {
        None
    }

    /// Fresh random bits, or `None` where `uuid()` is an error.
    fn random(&self) -> Option<u128> {
        None
    }

    fn secret(&self, _name: &str) -> Option<String> {
        None
    }

    /// Is told the cost of each evaluation, in the units of `Limits::expression_cost`.
    fn charge(&self, _units: u64) {}
}

/// A few variables, with no clock and no randomness.
pub struct Bindings<'a>(pub &'a [(&'a str, Value)]);

impl Scope for Bindings<'_> {
    fn variable(&self, name: &str) -> Option<Value> {
        self.0.iter().find(|(bound, _)| *bound == name).map(|(_, value)| value.clone())
    }
}

/// The scope of a map or a policy. It has its own variables and settings, uses its host's clock,
/// and charges its cost to the host.
pub(crate) struct Nested<'a> {
    pub variables: Map,
    host: &'a dyn Scope,
    settings: &'a Map,
    spent: Cell<u64>,
}

impl<'a> Nested<'a> {
    pub(crate) fn new(host: &'a dyn Scope, settings: &'a Map) -> Self {
        Self { variables: Map::default(), host, settings, spent: Cell::new(0) }
    }

    pub(crate) fn spent(&self) -> u64 {
        self.spent.get()
    }
}

impl Scope for Nested<'_> {
    fn variable(&self, name: &str) -> Option<Value> {
        match name {
            "settings" => Some(self.settings.clone().into()),
            _ => self.variables.get(name).cloned(),
        }
    }

    fn now(&self) -> Option<Timestamp> {
        self.host.now()
    }

    fn random(&self) -> Option<u128> {
        self.host.random()
    }

    fn charge(&self, units: u64) {
        self.spent.set(self.spent.get().saturating_add(units));
        self.host.charge(units);
    }
}

/// The scope of a send port's options. Every attempt must get the same values, so `now()` is when
/// the message was made, and `uuid()` is derived from its id.
pub(crate) struct Repeatable<'a> {
    variables: Bindings<'a>,
    id: MessageId,
    draws: Cell<u64>,
}

impl<'a> Repeatable<'a> {
    pub(crate) fn new(variables: &'a [(&'a str, Value)], id: MessageId) -> Self {
        Self { variables: Bindings(variables), id, draws: Cell::new(0) }
    }
}

impl Scope for Repeatable<'_> {
    fn variable(&self, name: &str) -> Option<Value> {
        self.variables.variable(name)
    }

    fn now(&self) -> Option<Timestamp> {
        Timestamp::from_millisecond(Ulid(self.id.0).timestamp_ms() as i64).ok()
    }

    fn random(&self) -> Option<u128> {
        let draw = self.draws.replace(self.draws.get() + 1);
        let hash = blake3::hash(&[&self.id.0.to_be_bytes()[..], &draw.to_be_bytes()].concat());
        hash.as_bytes().first_chunk().map(|bits| u128::from_be_bytes(*bits))
    }
}
