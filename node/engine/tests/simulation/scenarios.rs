//! Schedules that have failed, cut down to what mattered.

use bytes::Bytes;
use fermata_connectors::TRANSPORTS;
use fermata_engine::test_runner::{Harness, Observed};
use fermata_engine::{
    Effect, Engine, InstanceState, Limits, Outcome, PortId, Publication, Repair, Resumed,
};
use fermata_language::{Application, MessageId, ScriptedAnswer, Source};
use jiff::SignedDuration;

const RELAY: &str = r#"
application: app
messages:
  Order: { format: json }
ports:
  in: { receive: api }
  partner: { send: http, url: "http://127.0.0.1:9/" }
orchestrations:
  relay:
    steps:
      - { receive: Order, as: m }
      - { send: m, port: partner, await: delivery }
"#;

const SPLITTER: &str = r#"
application: app
messages:
  Payment: { format: json }
ports:
  in: { receive: api, type: Payment, split: body.items, item_type: Payment }
  bank: { send: discard, filter: "message.type == 'Payment'" }
"#;

pub(crate) fn deploy(harness: &mut Harness, definition: &'static str) {
    let files = [("app.yaml".into(), definition.into())].into();
    let source = Source { files, ..Source::default() };
    let (application, _) = Application::compile(&source, TRANSPORTS, harness.limits()).unwrap();
    harness.engine.deploy(source, application).unwrap();
}

pub(crate) fn publication(engine: &Engine, body: impl Into<Bytes>) -> Publication {
    let port = PortId::new("app", "in");
    let (application, definition) = engine.catalog().receive_port(&port).unwrap();
    let admitted =
        application.admit(definition, body.into(), None, &Limits::default().language).unwrap();
    Publication { port, received: admitted.into(), idempotency: None, trace: None }
}

fn publish(harness: &mut Harness, body: &'static str) -> MessageId {
    harness.engine.publish(publication(&harness.engine, body)).unwrap().id
}

/// An operator has terminated this message, whose attempt goes on for a few more seconds.
fn terminated_in_flight() -> (Harness, MessageId) {
    let mut harness = Harness::new(TRANSPORTS, Limits::default());
    deploy(&mut harness, RELAY);
    let slow = ScriptedAnswer { after: SignedDuration::from_secs(5), ..ScriptedAnswer::default() };
    harness.script(PortId::new("app", "partner"), false, vec![slow]);
    let message = publish(&mut harness, "{}");
    harness.advance(SignedDuration::from_secs(1)).unwrap();
    harness.engine.terminate_message(message, None).unwrap();
    harness.advance(SignedDuration::from_secs(1)).unwrap();
    (harness, message)
}

#[test]
fn a_step_is_resumed_while_its_terminated_attempt_is_in_flight() {
    let (mut harness, _) = terminated_in_flight();
    let resume = |harness: &mut Harness| {
        let instance = harness.instances()[0].id;
        harness.engine.resume_instance(instance, &Repair::default()).unwrap();
        harness.advance(SignedDuration::from_secs(10)).unwrap();
        harness.instances().remove(0)
    };
    let too_soon = resume(&mut harness);
    assert!(too_soon.reason.contains("has yet to end"), "{too_soon:?}");
    assert_eq!(resume(&mut harness).state, InstanceState::Completed);
}

#[test]
fn a_large_message_that_comes_in_time_wins_though_its_turn_is_late() {
    const WAITER: &str = "
application: app
messages: { Note: { format: json, promote: { Id: body.id } } }
ports: { in: { receive: api } }
orchestrations:
  wait:
    correlations: { id: [Id] }
    steps:
      - { receive: Note, as: note, initialize: id }
      - scope: none
        timeout: 1m
        steps: [{ receive: Note, as: note, follow: id }, { set: { size: '${size(note.body.text)}' } }]";
    let mut harness = Harness::new(TRANSPORTS, Limits::default());
    deploy(&mut harness, WAITER);
    publish(&mut harness, r#"{"id": 1}"#);
    harness.advance(SignedDuration::from_secs(1)).unwrap();
    let large = format!(r#"{{"id": 1, "text": "{}"}}"#, "x".repeat(1 << 20));
    harness.engine.publish(publication(&harness.engine, large)).unwrap();
    harness.restart();
    harness.engine.advance(harness.engine.now() + SignedDuration::from_mins(2));
    harness.advance(SignedDuration::from_mins(2)).unwrap();
    assert_eq!(harness.instances()[0].state, InstanceState::Completed);
}

#[test]
fn a_terminated_message_does_not_come_back_as_a_suspended_one() {
    let (mut harness, message) = terminated_in_flight();
    harness.restart();
    harness.engine.suspend_message(message).unwrap();
    harness.advance(SignedDuration::from_secs(1)).unwrap();
    assert!(harness.messages().is_empty(), "{:?}", harness.messages());
}

#[test]
fn a_batch_that_is_published_in_part_is_not_resumed_whole() {
    let mut harness = Harness::new(TRANSPORTS, Limits::default());
    deploy(&mut harness, SPLITTER);
    let batch = publish(&mut harness, r#"{"items": [{"n": 1}, {"n": 2}]}"#);
    // Only the first item is published and delivered.
    harness.engine.work();
    for effect in harness.engine.seal() {
        if let Effect::Deliver(delivery) = effect {
            let outcome = Outcome::delivered("");
            harness.engine.settle(&delivery.id, outcome).unwrap();
        }
    }
    harness.engine.undeploy("app").unwrap();
    harness.restart();
    harness.advance(SignedDuration::ZERO).unwrap();
    deploy(&mut harness, SPLITTER);

    let refusal = harness.engine.resume_message(batch, None, None).err().unwrap().to_string();
    assert!(refusal.contains("its items from 1 on are not published"), "{refusal}");

    let rest = r#"{"items": [{"n": 2}]}"#.into();
    let Ok(Resumed::Unread(unread)) = harness.engine.resume_message(batch, Some(&rest), None)
    else {
        panic!("the port must read the new body");
    };
    let reread = unread.read(&|_, it, _| Ok(vec![it.clone()]), harness.limits());
    harness.engine.readmit(reread).unwrap();
    harness.advance(SignedDuration::ZERO).unwrap();
    let sent = harness.observed.iter().filter_map(|it| match it {
        Observed::Attempt { message, .. } => message.body().content().ok()?.to_text().ok(),
        _ => None,
    });
    assert_eq!(sent.map(|it| it.replace(' ', "")).collect::<Vec<_>>(), [r#"{"n":2}"#]);
}
