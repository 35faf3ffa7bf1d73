//! Schedules that have failed, cut down to what mattered.

use std::collections::BTreeMap;

use fermata_engine::rehearsal::Stage;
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
fn terminated_in_flight() -> (Stage, MessageId) {
    let mut stage = Stage::new(Limits::default());
    let files = [("app.yaml".into(), RELAY.into())].into();
    let source = Source { files, settings: BTreeMap::new() };
    let (application, _) = Application::compile(&source, stage.limits()).unwrap();
    let definition = &application.receive_ports["in"];
    let admitted =
        application.admit(definition, "{}".into(), None, stage.xslt, stage.limits()).unwrap();
    stage.engine.deploy(source, application).unwrap();
    let slow = ScriptedAnswer { after: SignedDuration::from_secs(5), ..ScriptedAnswer::default() };
    stage.script(PortId::new("app", "partner"), false, vec![slow]);
    let publication =
        Publication { port: PortId::new("app", "in"), admitted, idempotency: None, trace: None };
    let message = stage.engine.publish(publication).unwrap().id;
    stage.advance(SignedDuration::from_secs(1)).unwrap();
    stage.engine.terminate_message(message, None).unwrap();
    stage.advance(SignedDuration::from_secs(1)).unwrap();
    (stage, message)
}

#[test]
fn a_step_is_resumed_while_its_terminated_attempt_is_in_flight() {
    let (mut stage, _) = terminated_in_flight();
    let resume = |stage: &mut Stage| {
        let instance = stage.instances()[0].id;
        stage.engine.resume_instance(instance, &Repair::default()).unwrap();
        stage.advance(SignedDuration::from_secs(10)).unwrap();
        stage.instances().remove(0)
    };
    let too_soon = resume(&mut stage);
    assert!(too_soon.reason.contains("has yet to end"), "{too_soon:?}");
    assert_eq!(resume(&mut stage).state, InstanceState::Completed);
}

#[test]
fn a_terminated_message_does_not_come_back_as_a_suspended_one() {
    let (mut stage, message) = terminated_in_flight();
    stage.restart();
    stage.engine.suspend_message(message).unwrap();
    stage.advance(SignedDuration::from_secs(1)).unwrap();
    assert!(stage.messages().is_empty(), "{:?}", stage.messages());
}
