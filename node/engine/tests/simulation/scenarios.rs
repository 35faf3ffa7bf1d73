//! Schedules that have failed, cut down to what mattered.

use std::collections::BTreeMap;

use fermata_connectors::TRANSPORTS;
use fermata_engine::test_runner::Harness;
use fermata_engine::{InstanceState, Limits, PortId, Publication, Repair};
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

/// An operator has terminated this message, whose attempt goes on for a few more seconds.
fn terminated_in_flight() -> (Harness, MessageId) {
    let mut harness = Harness::new(TRANSPORTS, Limits::default());
    let files = [("app.yaml".into(), RELAY.into())].into();
    let source = Source { files, settings: BTreeMap::new() };
    let (application, _) = Application::compile(&source, TRANSPORTS, harness.limits()).unwrap();
    let definition = &application.receive_ports["in"];
    let admitted = application.admit(definition, "{}".into(), None, harness.limits()).unwrap();
    harness.engine.deploy(source, application).unwrap();
    let slow = ScriptedAnswer { after: SignedDuration::from_secs(5), ..ScriptedAnswer::default() };
    harness.script(PortId::new("app", "partner"), false, vec![slow]);
    let publication =
        Publication { port: PortId::new("app", "in"), admitted, idempotency: None, trace: None };
    let message = harness.engine.publish(publication).unwrap().id;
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
fn a_terminated_message_does_not_come_back_as_a_suspended_one() {
    let (mut harness, message) = terminated_in_flight();
    harness.restart();
    harness.engine.suspend_message(message).unwrap();
    harness.advance(SignedDuration::from_secs(1)).unwrap();
    assert!(harness.messages().is_empty(), "{:?}", harness.messages());
}
