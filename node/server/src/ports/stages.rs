//! Runs ports' `decode` and `encode` with this node's secrets.

use fermata_connectors::stages;
use fermata_engine::{Delivery, Failure};
use fermata_language::{Application, Entry, Message, ReceivePort, Refusal, Stage};

use crate::cluster::Cluster;

pub(crate) fn unpack(
    cluster: &Cluster,
) -> impl Fn(&Stage, &Entry, usize) -> Result<Vec<Entry>, Refusal> {
    |stage, entry, room| {
        stages::decode(stage, entry, room, &mut cluster.secrets.reader(), &cluster.limits)
    }
}

/// Whether the size of a document says nothing of how long a port takes to read it.
pub(crate) fn may_take_long(application: &Application, port: &ReceivePort) -> bool {
    application.has_xslt(&port.maps) || !port.decode.is_empty()
}

/// What is to be sent: the message, through the port's maps and its `encode`.
pub(super) fn outgoing(cluster: &Cluster, delivery: &Delivery) -> Result<Message, Failure> {
    let (message, application) =
        (delivery.outgoing(&cluster.limits)?, &delivery.version.application);
    stages::encode(
        &delivery.port().encode,
        application,
        message,
        &mut cluster.secrets.reader(),
        &cluster.limits,
    )
    .map_err(Failure::permanent)
}
