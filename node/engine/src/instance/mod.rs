//! Instances: virtual actors with private state, addressed by id. This layer creates and stores
//! them, and `turn` runs them.
//!
//! Invariant: a cached actor equals its rows. It leaves the cache for a turn and returns only once
//! it has been saved, so a turn that fails leaves nothing stale behind.

mod actor;
pub(crate) mod calls;
mod chains;
mod frame;
pub(crate) mod history;
pub(crate) mod holders;
mod locals;
pub(crate) mod parts;
pub(crate) mod record;
mod snapshot;
pub(crate) mod status;
mod unwound;

pub(crate) use self::actor::{Actor, Actors};
pub(crate) use self::frame::{Frame, Phase, Progress};
pub(crate) use self::locals::{Locals, Outgoing, Stack};
pub(crate) use self::record::Record;
pub(crate) use self::snapshot::Activation;
pub(crate) use self::unwound::Unwound;
