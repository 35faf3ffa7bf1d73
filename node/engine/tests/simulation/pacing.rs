//! A batch or a loop keeps pace with a fast port, and does not wait for a slow one.

use std::sync::Arc;

use fermata_connectors::TRANSPORTS;
use fermata_engine::{Count, Effect, Engine, Limits, MemoryStore, Outcome, Share};
use fermata_language::{Application, Source};
use jiff::SignedDuration;

use crate::scenarios::publication;

const ITEMS: u64 = 6_000;

const SPLIT: &str = "
application: app
messages: { It: { format: json } }
ports:
  in: { receive: api, split: body, item_type: It }
  out: { send: discard, filter: 'true' }";

const LOOP: &str = "
application: app
messages: { It: { format: json } }
ports: { in: { receive: api }, out: { send: discard } }
orchestrations:
  each: { steps: [{ receive: It, as: all }, { for_each: all.body, steps: [{ send: all, port: out }] }] }";

/// The most messages that are queued at once, if each attempt takes this many milliseconds.
fn longest_queue(definition: &'static str, attempt_millis: i64) -> u64 {
    let (store, limits) = (Arc::new(MemoryStore::default()), Limits::default());
    let source =
        Source { files: [("app.yaml".into(), definition.into())].into(), ..Source::default() };
    let (application, _) = Application::compile(&source, TRANSPORTS, &limits.language).unwrap();
    let mut engine = Engine::open(store, TRANSPORTS, limits, Share::WHOLE, [0; 32]);
    engine.deploy(source, application).unwrap();
    engine.publish(publication(&engine, format!("{:?}", Vec::from_iter(0..ITEMS)))).unwrap();

    let (mut longest, mut delivered, mut in_flight) = (0, 0, Vec::new());
    for millisecond in 0..100 * attempt_millis + 1_000 {
        engine.advance(engine.now() + SignedDuration::from_millis(1));
        for (_, id) in in_flight.extract_if(.., |(due, _)| *due <= millisecond) {
            engine.settle(&id, Outcome::delivered("")).unwrap();
            delivered += 1;
        }
        // One turn of the loop sends several times as many as this.
        for _ in 0..if definition == SPLIT { 200 } else { 1 } {
            engine.work();
        }
        for effect in engine.seal() {
            match effect {
                Effect::Deliver(it) => in_flight.push((millisecond + attempt_millis, it.id)),
                Effect::Compute(instance, work) => engine.computed(instance, work.run()),
                _ => {}
            }
        }
        longest = engine.counts("app")[Count::MessagesQueued].max(longest);
    }
    assert_eq!(delivered, ITEMS);
    longest
}

#[test]
fn the_queue_of_a_fast_port_stays_short() {
    assert!(longest_queue(SPLIT, 1) < 1_500);
    assert!(longest_queue(LOOP, 1) < 2_500);
}

#[test]
fn a_slow_port_holds_up_nothing() {
    assert!(longest_queue(SPLIT, 100) > ITEMS - 200);
    assert!(longest_queue(LOOP, 100) > ITEMS - 200);
}
