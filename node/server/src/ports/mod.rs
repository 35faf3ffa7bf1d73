//! Drives the ports, whatever their transports, which are in the `connectors` crate.

mod pause_points;
mod receiving;
mod sending;
mod volume;
mod worker;

use std::sync::Arc;

use fermata_engine::InstanceId;
use fermata_language::{Secrets, Transformation};

pub(crate) use self::receiving::Pollers;
pub(crate) use self::sending::{deliver, discard_staged};
pub(crate) use self::volume::Volume;
pub(crate) use self::worker::{Pool, Session};
use crate::cluster::Leader;

/// Runs an instance's XSLT map, whose result goes to the engine.
pub(crate) async fn transform(leader: Arc<Leader>, instance: InstanceId, work: Transformation) {
    let run = || work.run(&leader.cluster.limits);
    let result = leader.cluster.admission.with_xslt(run).await;
    leader.tell(move |engine| engine.transformed(instance, result));
}

/// The node's secrets, for one attempt or one poll.
fn secrets() -> Secrets<'static> {
    // One that came from a file often ends in a line break. A header would drop that, and a
    // partner's echo of the rest would then not be recognised and hidden.
    Secrets::new(&|name| Some(std::env::var(format!("FERMATA_SECRET_{name}")).ok()?.trim().into()))
}
