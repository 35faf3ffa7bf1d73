//! `send: worker`. Workers connect to the node's API and pull tasks, so the server owns their
//! connections. Here a delivery becomes a task, and a task's result an outcome.

use fermata_engine::{Delivery, Failure, FailureKind, Outcome};
use fermata_language::transport::{
    ATTEMPTS, Grammar, Key, Options, REPLY, SENDING, Shape, Transport, required,
};
use fermata_language::{Dispatch, Guarantee, Limits, Message, Payload, SendEndpoint};
use fermata_proto::v1;

use crate::blocking::sized;

const REASON_CHARS_MAX: usize = 2_000;

static KEYS: [Key; 1] =
    [required("send", Shape::Choice(&["worker"]), "hands each message to your own code")];

pub(crate) static SEND: Transport = Transport::Send {
    grammar: Grammar { noun: "a worker port", keys: &[&KEYS, &SENDING, &ATTEMPTS, &REPLY] },
    backup: Grammar { noun: "a worker backup", keys: &[&KEYS, &ATTEMPTS] },
    compile,
};

fn compile(options: Options<'_, '_>) -> Option<SendEndpoint> {
    Some(options.sender(String::new(), Guarantee::AtLeastOnce, Dispatch::Pulled))
}

/// Its `id` is left for the server to fill in.
pub fn task(delivery: &Delivery, message: &Message) -> Result<v1::Task, Failure> {
    let document = message.document_to_send().map_err(Failure::permanent)?;
    let properties = message.properties().iter();
    Ok(v1::Task {
        id: 0,
        message_id: message.id().to_string(),
        r#type: message.type_name().to_string(),
        content_type: document.format().content_type(document.bytes()),
        body: document.bytes().clone(),
        properties: properties
            .filter_map(|(name, it)| Some((name.to_string(), it.to_text().ok()?.to_string())))
            .collect(),
        idempotency_key: delivery.idempotency_key(),
        attempt: delivery.attempt,
        sequence: delivery.sequence,
        lease: delivery.transport().timeout.unsigned_abs().try_into().ok(),
        traceparent: delivery.trace.map(|it| it.to_string()).unwrap_or_default(),
    })
}

pub fn outcome(
    delivery: &Delivery,
    v1::TaskResult { body, failure, .. }: v1::TaskResult,
    charset: Option<String>,
    limits: &Limits,
) -> Outcome {
    let Some(v1::TaskFailure { reason, r#final, retry_after }) = failure else {
        // A slice would keep the stream's whole buffer alive for as long as the body is cached.
        let payload = Payload { bytes: body.to_vec().into(), charset, context: None };
        let read = || delivery.delivered("a worker".into(), payload, limits);
        return sized(body.len(), read);
    };
    let reason: String = reason.chars().take(REASON_CHARS_MAX).collect();
    let mut failure =
        Failure::new(if r#final { FailureKind::Permanent } else { FailureKind::Transient }, reason);
    failure.retry_after =
        retry_after.and_then(|it| std::time::Duration::try_from(it).ok()?.try_into().ok());
    Outcome::Failed(failure)
}
