//! Makes messages of the items that a receive port has fetched, on every core.

use std::sync::{Arc, Weak};

use fermata_connectors::source::{self, Item};
use fermata_engine::{Catalog, IngestItem, PortId, Rejection, prepare_received};
use fermata_language::threads::CORES;
use fermata_language::{Application, Name, Payload, ReceivePort};
use futures::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use prost::Message;
use tokio::task::JoinHandle;

use super::stages;
use crate::cluster::{Cluster, Leader};
use crate::peer::ingest;

/// A thread is given about this much at a time, which makes it worth the change of threads.
const SHARE_BYTES: usize = 64 << 10;
/// With a map or a stage, an item counts as at least this large.
const SLOW_ITEM_BYTES: usize = 8 << 10;

type Decoded = Result<Vec<IngestItem>, Rejection>;

/// Items that are decoded while the batch before them commits.
pub(super) struct Expected {
    catalog: Arc<Catalog>,
    port: PortId,
    items: Vec<ingest::Item>,
    decoded: Mutex<Option<JoinHandle<Decoded>>>,
}

#[derive(Default)]
struct AllExpected(Mutex<Vec<Weak<Expected>>>);

/// Starts to decode them. [`decode_batch`] finds the result for as long as the caller keeps it.
pub(super) fn expect(leader: &Leader, port: PortId, items: Vec<ingest::Item>) -> Arc<Expected> {
    let catalog = leader.catalog.borrow().clone();
    let own = (leader.cluster.clone(), catalog.clone(), port.clone(), items.clone());
    let decoded = tokio::spawn(async move { decode_all(&own.0, &own.1, &own.2, own.3).await });
    let expected = Arc::new(Expected { catalog, port, items, decoded: Some(decoded).into() });
    let mut all = leader.state::<AllExpected>().0.lock();
    all.retain(|it| it.strong_count() > 0);
    all.push(Arc::downgrade(&expected));
    expected
}

/// The result is in the items' order.
pub(crate) async fn decode_batch(
    leader: &Leader,
    catalog: &Arc<Catalog>,
    port: &PortId,
    items: Vec<ingest::Item>,
) -> Decoded {
    let all =
        Vec::from_iter(leader.state::<AllExpected>().0.lock().iter().filter_map(Weak::upgrade));
    let is_same = |it: &&Arc<Expected>| {
        it.port == *port && Arc::ptr_eq(&it.catalog, catalog) && it.items == items
    };
    if let Some(started) = all.iter().filter(is_same).find_map(|it| it.decoded.lock().take())
        && let Ok(decoded) = started.await
    {
        return decoded;
    }
    decode_all(&leader.cluster, catalog, port, items).await
}

async fn decode_all(
    cluster: &Arc<Cluster>,
    catalog: &Arc<Catalog>,
    id: &PortId,
    items: Vec<ingest::Item>,
) -> Decoded {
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
        let work = move || {
            let (application, port) = catalog.receive_port(&id).expect("a catalog never changes");
            Vec::from_iter(share.into_iter().map(|item| decode(&own, application, port, item)))
        };
        match is_shared {
            true => cluster.admission.work_apart(may_take_long, bytes, work).left_future(),
            false => cluster.admission.work(may_take_long, bytes, work).right_future(),
        }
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
