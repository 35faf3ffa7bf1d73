//! What `Engine::ingest` promises to a source.

use std::sync::Arc;

use bytes::Bytes;
use fermata_connectors::TRANSPORTS;
use fermata_engine::{
    Engine, Ingest, IngestContent, IngestItem, Ingested, Limits, MemoryStore, PollerId, PortId,
    Rejection, Share,
};
use fermata_language::{Application, Source};

const APP: &str = "application: app
messages: { Item: { format: json } }
ports:
  in: { receive: file, folder: in }
  out: { send: worker, filter: 'true' }";

fn open(store: &Arc<MemoryStore>, seed: u8) -> Engine {
    Engine::open(store.clone(), TRANSPORTS, Limits::default(), Share::WHOLE, [seed; 32])
}

fn deployed(store: &Arc<MemoryStore>) -> Engine {
    let source = Source { files: [("app.yaml".into(), APP.into())].into(), ..Source::default() };
    let compiled = Application::compile(&source, TRANSPORTS, &Limits::default().language);
    let mut engine = open(store, 0);
    engine.deploy(source, compiled.unwrap().0).unwrap();
    engine
}

fn poller(id: u64) -> PollerId {
    PollerId { port: PortId::new("app", "in"), volume: String::new(), id }
}

/// A batch of one item for each key, which moves the cursor `from` one place `to` another.
fn ingest(
    engine: &mut Engine,
    (id, batch): (u64, &str),
    keys: &[&str],
    (from, to): (&'static str, &'static str),
) -> Result<Ingested, Rejection> {
    let (catalog, limits) = (engine.catalog().clone(), Limits::default().language);
    let (application, port) = catalog.receive_port(&poller(id).port).unwrap();
    let item = |key: &&str| IngestItem {
        name: None,
        key: Some(key.to_string()),
        content: IngestContent::Received(
            application.admit(port, "1".into(), None, &limits).unwrap().into(),
        ),
        properties: Default::default(),
        receipt: Bytes::from(key.to_string()),
    };
    let items = keys.iter().map(item).collect();
    let (fetched_from, cursor) = (from.into(), Some(to.into()));
    let (poller, batch, unacknowledged) = (poller(id), batch.into(), Vec::new());
    let marks = Vec::new();
    engine.ingest(Ingest { poller, batch, items, unacknowledged, fetched_from, cursor, marks })
}

fn published(engine: &Engine) -> u64 {
    engine.send_port_activity(&PortId::new("app", "out")).queued
}

#[test]
fn a_batch_or_an_item_that_is_offered_again_is_published_once() {
    let store = Arc::default();
    let mut engine = deployed(&store);
    assert_eq!(engine.appoint(&poller(1)), "");
    let first = ingest(&mut engine, (1, "a"), &["x", "y"], ("", "2")).unwrap().receipts;
    engine.seal();

    let mut engine = open(&store, 1);
    assert_eq!(engine.appoint(&poller(2)), "2");
    assert_eq!(ingest(&mut engine, (2, "a"), &["x", "y"], ("", "2")).unwrap().receipts, first);
    assert_eq!(published(&engine), 2);
    let second = ingest(&mut engine, (2, "b"), &["y", "z", "z"], ("2", "5")).unwrap().receipts;
    assert_eq!((&second[0], &second[1]), (&first[1], &second[2]));
    assert_eq!((published(&engine), engine.appoint(&poller(3))), (3, "5".into()));
}

#[test]
fn a_former_poller_or_a_stale_cursor_changes_nothing() {
    let mut engine = deployed(&Arc::default());
    engine.appoint(&poller(1));
    ingest(&mut engine, (1, "a"), &["x"], ("", "1")).unwrap();
    engine.appoint(&poller(2));
    for (id, from) in [(1, "1"), (2, "")] {
        let refused = ingest(&mut engine, (id, "b"), &["y"], (from, "2"));
        assert!(matches!(refused, Err(Rejection::Conflict(_))));
    }
    assert_eq!((published(&engine), engine.appoint(&poller(3))), (1, "1".into()));
}
