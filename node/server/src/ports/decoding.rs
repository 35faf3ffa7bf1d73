//! Makes messages of the items that a receive port has fetched, on every core.

use std::sync::Arc;

use fermata_connectors::source::{self, Item};
use fermata_engine::{Catalog, IngestItem, PortId, Rejection, prepare_received};
use fermata_language::threads::CORES;
use fermata_language::{Application, Name, Payload, ReceivePort};
use futures::{StreamExt, stream};
use prost::Message;

use super::stages;
use crate::cluster::Cluster;
use crate::peer::ingest;

/// A thread is given about this much at a time, which makes it worth the change of threads.
const SHARE_BYTES: usize = 64 << 10;
/// With a map or a stage, an item counts as at least this large.
const SLOW_ITEM_BYTES: usize = 8 << 10;

/// The result is in the items' order.
pub(crate) async fn decode_all(
    cluster: &Arc<Cluster>,
    catalog: &Arc<Catalog>,
    id: &PortId,
    items: Vec<ingest::Item>,
) -> Result<Vec<IngestItem>, Rejection> {
    let (application, port) = catalog.receive_port(id)?;
    let may_take_long = stages::may_take_long(application, port);
    let least = if may_take_long { SLOW_ITEM_BYTES } else { 0 };
    let mut shares = Vec::<(usize, Vec<Item>)>::new();
    for item in items {
        let size = item.encoded_len().max(least);
        match shares.last_mut().filter(|(bytes, _)| bytes + size <= SHARE_BYTES) {
            Some((bytes, share)) => {
                *bytes += size;
                share.push(item.into());
            }
            None => shares.push((size, vec![item.into()])),
        }
    }
    let is_shared = shares.len() > 1;
    let decode_share = |(bytes, share): (usize, Vec<Item>)| {
        let (own, catalog, id) = (cluster.clone(), catalog.clone(), id.clone());
        cluster.admission.work(may_take_long || is_shared, bytes, move || {
            let (application, port) = catalog.receive_port(&id).expect("a catalog never changes");
            Vec::from_iter(share.into_iter().map(|item| decode(&own, application, port, item)))
        })
    };
    let shares = Vec::from_iter(shares.into_iter().map(decode_share));
    Ok(stream::iter(shares).buffered(2 * *CORES).concat().await)
}

fn decode(
    cluster: &Cluster,
    application: &Application,
    port: &ReceivePort,
    item: Item,
) -> IngestItem {
    let (charset, part, limits) = (item.charset.clone(), item.part.clone(), &cluster.limits);
    let admit = |name: Option<&Name>, bytes| {
        prepare_received(match &part {
            Some(label) => application.receive_part(port, (bytes, label), name, limits),
            None => {
                let payload = Payload { bytes, charset: charset.clone(), context: None };
                application.receive(port, &payload, name, &stages::unpack(cluster), limits)
            }
        })
    };
    // A deployment may have changed the port's transport since the batch was fetched.
    match source::of(&port.endpoint).filter(|_| part.is_none()) {
        Some(config) => config.decode(item, &admit),
        None => item.decode(&admit),
    }
}
