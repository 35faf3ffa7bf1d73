//! Instances: virtual actors with private state, addressed by id, that take one turn at a time.
//!
//! Invariant: a hydrated actor equals its rows. It leaves the cache for a turn and returns only
//! once it has been saved, so a turn that fails leaves nothing stale behind.

mod actor;
mod frame;
pub(crate) mod history;
mod lifecycle;
mod parts;
pub(crate) mod record;
mod snapshot;
mod turn;

pub(crate) use self::actor::{Activation, Actor, Locals};
pub(crate) use self::frame::{Frame, Progress};
pub(crate) use self::lifecycle::{forget, resume, start, suspend_as_stored, take_turn, terminate};
pub(crate) use self::turn::{Outgoing, Turn};

/// The hydrated actors.
pub(crate) type Actors = crate::state::Cache<crate::InstanceId, Actor>;
