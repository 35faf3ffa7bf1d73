//! An instance that only passes messages on does not load their bodies.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use fermata_engine::{Change, Engine, Limits, MemoryStore, PortId, Publication, Share, Store};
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
}

impl Store for CountingStore {
    fn get(&self, key: &[u8]) -> Option<Bytes> {
        let value = self.rows.get(key);
        self.body_reads.fetch_add((value.as_deref() == Some(BODY)).into(), Ordering::Relaxed);
        value
    }

    fn scan(&self, from: &[u8], to: &[u8], limit: usize) -> Vec<(Bytes, Bytes)> {
        self.rows.scan(from, to, limit)
    }

    fn write(&self, changes: &mut dyn Iterator<Item = (&[u8], Change)>) {
        self.rows.write(changes);
    }
}

#[test]
fn a_body_is_loaded_only_for_its_delivery() {
    let (store, limits) = (Arc::new(CountingStore::default()), Limits::default());
    let open = |seed| Engine::open(store.clone(), limits.clone(), Share::WHOLE, [seed; 32]);
    let finish = |engine: &mut Engine| {
        while engine.work() {}
        engine.seal();
        store.body_reads.load(Ordering::Relaxed)
    };
    let files = [("app.yaml".into(), APP.into())].into();
    let source = Source { files, settings: BTreeMap::new() };
    let compile = || Application::compile(&source, &limits.language).unwrap().0;
    let (application, out) = (compile(), PortId::new("app", "out"));

    let mut engine = open(0);
    engine.deploy(source.clone(), compile()).unwrap();
    engine.set_port_stopped(&out, true).unwrap();
    for _ in 0..2 {
        let (port, xslt) = (&application.receive_ports["in"], |_: &_, _, _: &_| unreachable!());
        let admitted = application.admit(port, BODY.into(), None, xslt, &limits.language).unwrap();
        let port = PortId::new("app", "in");
        engine.publish(Publication { port, admitted, idempotency: None, trace: None }).unwrap();
    }
    engine.seal();

    // A new engine has no body in memory.
    let mut engine = open(1);
    assert_eq!(finish(&mut engine), 0);
    assert_eq!(engine.send_port_activity(&out).queued, 2);
    engine.set_port_stopped(&out, false).unwrap();
    assert_eq!(finish(&mut engine), 2);
}
