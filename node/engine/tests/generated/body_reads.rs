//! Bodies and stored versions are read only when they are needed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use bytes::Bytes;
use fermata_connectors::TRANSPORTS;
use fermata_engine::{
    Change, Engine, InstanceQuery, Limits, MemoryStore, Paging, PortId, Publication, Share, Store,
};
use fermata_language::{Application, Source};

const APP: &str = "
application: app
messages: { Item: { format: json, promote: { Id: body.id } } }
ports: { in: { receive: api }, out: { send: discard } }
orchestrations:
  pair:
    correlations: { id: [Id] }
    steps:
      - { receive: Item, as: first, initialize: id }
      - { receive: Item, as: second, follow: id }
      - { send: first, port: out }
      - { send: second, port: out }
";
const BODY: &[u8] = br#"{"id":1}"#;

#[derive(Default)]
struct CountingStore {
    rows: MemoryStore,
    body_reads: AtomicUsize,
    source_reads: AtomicUsize,
    /// Makes the stored application read as one that does not compile.
    is_spoiled: AtomicBool,
}

impl Store for CountingStore {
    fn get(&self, key: &[u8]) -> Option<Bytes> {
        let value = self.rows.get(key);
        self.body_reads.fetch_add((value.as_deref() == Some(BODY)).into(), Ordering::Relaxed);
        let mut bytes = value?.to_vec();
        if let Some(at) = bytes.windows(APP.len()).position(|it| it == APP.as_bytes()) {
            self.source_reads.fetch_add(1, Ordering::Relaxed);
            if self.is_spoiled.load(Ordering::Relaxed) {
                bytes[at] = b'[';
            }
        }
        Some(bytes.into())
    }

    fn scan(&self, from: &[u8], to: &[u8], limit: usize) -> Vec<(Bytes, Bytes)> {
        self.rows.scan(from, to, limit)
    }

    fn scan_back(&self, from: &[u8], to: &[u8], limit: usize) -> Vec<(Bytes, Bytes)> {
        self.rows.scan_back(from, to, limit)
    }

    fn write(&self, changes: &mut dyn Iterator<Item = (&[u8], Change)>) {
        self.rows.write(changes);
    }
}

/// Without tracking, which after a restart reads a body once to keep it.
fn open(store: &Arc<CountingStore>, seed: u8) -> Engine {
    let limits = Limits { keep_tracked: Default::default(), ..Limits::default() };
    Engine::open(store.clone(), TRANSPORTS, limits, Share::WHOLE, [seed; 32])
}

/// A store in which the port `out` is stopped, and this many messages are published.
fn published(count: usize) -> Arc<CountingStore> {
    let (store, limits) = (Arc::default(), Limits::default());
    let files = [("app.yaml".into(), APP.into())].into();
    let source = Source { files, ..Source::default() };
    let compile = || Application::compile(&source, TRANSPORTS, &limits.language).unwrap().0;
    let (application, out) = (compile(), PortId::new("app", "out"));

    let mut engine = open(&store, 0);
    engine.deploy(source.clone(), compile()).unwrap();
    engine.set_port_stopped(&out, true).unwrap();
    for _ in 0..count {
        let port = &application.receive_ports["in"];
        let admitted = application.admit(port, BODY.into(), None, &limits.language).unwrap();
        let port = PortId::new("app", "in");
        engine
            .publish(Publication {
                port,
                received: admitted.into(),
                idempotency: None,
                trace: None,
            })
            .unwrap();
    }
    engine.seal();
    store
}

/// Does all the work, and returns how many bodies have been read so far.
fn finish(engine: &mut Engine, store: &CountingStore) -> usize {
    while engine.work() {}
    engine.seal();
    store.body_reads.load(Ordering::Relaxed)
}

#[test]
fn a_body_is_loaded_only_for_its_delivery() {
    let (store, out) = (published(2), PortId::new("app", "out"));
    // A new engine has no body in memory.
    let mut engine = open(&store, 1);
    assert_eq!(finish(&mut engine, &store), 0);
    assert_eq!(engine.send_port_activity(&out).queued, 2);
    engine.set_port_stopped(&out, false).unwrap();
    assert_eq!(finish(&mut engine, &store), 2);
}

#[test]
fn polling_an_instance_loads_no_body() {
    let store = published(1);
    let mut engine = open(&store, 1);
    finish(&mut engine, &store);
    let page = engine.instances(
        &InstanceQuery::default(),
        &Paging { from: Vec::new(), size: 1, is_newest_first: false },
    );
    let id = page.unwrap().items[0].1.id;

    assert!(engine.instance_without_bodies(id).unwrap().variables[0].message.is_some());
    assert_eq!(store.body_reads.load(Ordering::Relaxed), 0);
    let body = engine.instance(id).unwrap().variables.remove(0).body;
    assert_eq!(body.unwrap().bytes(), BODY);
}

#[test]
fn a_version_that_does_not_compile_is_not_compiled_at_each_poll() {
    let store = published(0);
    store.is_spoiled.store(true, Ordering::Relaxed);
    let engine = open(&store, 1);
    assert_eq!(engine.unreadable_versions().len(), 1);

    let reads = store.source_reads.load(Ordering::Relaxed);
    assert_eq!(engine.unreadable_versions().len(), 1);
    assert!(engine.version("app", 1).is_err());
    assert_eq!(store.source_reads.load(Ordering::Relaxed), reads);
}
