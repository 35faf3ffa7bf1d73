//! Drives the ports, whatever their transports, which are in the `connectors` crate.

pub(crate) mod context;
mod decoding;
mod definitions;
mod pause_points;
mod probing;
mod receiving;
mod sending;
pub(crate) mod stages;
mod volume;
mod worker;

pub(crate) use self::decoding::decode_batch;
pub(crate) use self::receiving::Pollers;
pub(crate) use self::sending::{deliver, discard_staged};
pub(crate) use self::volume::Volume;
pub(crate) use self::worker::{Pool, Session, TaskId, fetch};
