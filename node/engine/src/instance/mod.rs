//! Instances: virtual actors with private state, addressed by id, that take one turn at a time.
//!
//! Invariant: a hydrated actor equals its rows. It leaves the cache for a turn and returns only
//! once it has been saved, so a turn that fails leaves nothing stale behind.

mod actor;
mod frame;
pub(crate) mod history;
pub(crate) mod holders;
mod horizon;
mod lifecycle;
mod lineage;
mod locals;
mod outgoing;
mod parts;
pub(crate) mod record;
pub(crate) mod repair;
mod snapshot;
pub(crate) mod steering;
mod supply;
mod transforms;
mod turn;
mod typed;

pub(crate) use self::actor::{Activation, Actor, Actors};
pub(crate) use self::frame::{Frame, Phase, Progress};
use self::horizon::Horizon;
use self::lifecycle::spawn;
pub(crate) use self::lifecycle::{activate, forget, suspend_as_stored, take_turn};
pub(crate) use self::locals::{HeldKey, Locals, Owner, Stack};
pub(crate) use self::outgoing::{Departure, Outgoing};
pub(crate) use self::transforms::Transforms;
pub(crate) use self::turn::{Turn, limit_exceeded};
