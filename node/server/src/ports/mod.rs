//! Drives the ports, whatever their transports, which are in the `connectors` crate.

pub(crate) mod context;
mod definitions;
mod pause_points;
mod probing;
mod receiving;
mod sending;
pub(crate) mod stages;
mod volume;
mod worker;

use std::sync::Arc;

use fermata_engine::InstanceId;
use fermata_language::Transformation;

pub(crate) use self::receiving::Pollers;
pub(crate) use self::sending::{deliver, discard_staged};
pub(crate) use self::volume::Volume;
pub(crate) use self::worker::{Pool, Session, TaskId, fetch};
use crate::cluster::Leader;

/// Runs an instance's XSLT map, whose result goes to the engine.
pub(crate) async fn transform(leader: Arc<Leader>, instance: InstanceId, work: Transformation) {
    let run = || work.run(&leader.cluster.limits);
    let result = leader.cluster.admission.with_xslt(run).await;
    leader.tell(move |engine| engine.transformed(instance, result));
}
