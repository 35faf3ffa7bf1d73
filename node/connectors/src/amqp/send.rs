//! Sends durable messages to a broker, and waits for its word on each.

use async_trait::async_trait;
use fe2o3_amqp::Sender;
use fe2o3_amqp::link::SendError;
use fe2o3_amqp::types::definitions::{self, AmqpError, ErrorCondition};
use fe2o3_amqp::types::messaging::{self as amqp, Data, Header, Properties};
use fe2o3_amqp::types::primitives::Value as AmqpValue;
use fermata_engine::{Failure, FailureKind, Outcome};
use fermata_language::{
    Application, Limits, Map, Message, Name, Renderer, Secrets, Target, Template, Value,
    built_in_properties,
};
use futures::FutureExt;

use super::broker::{Attached, Broker, describe};
use super::properties::{self, FIELDS};
use crate::net::{Pool, Reusable, field_text};
use crate::probe::Probe;
use crate::sink::{Deadline, Host, Outgoing, Sink, before_sending, outcome, transient};

/// Half the default `concurrency`, so that one batch can leave while another commits.
const BATCH_MAX: usize = 32;

#[derive(Debug)]
pub(super) struct AmqpSink {
    pub(super) broker: Broker,
    /// Absent: the message's own.
    pub(super) properties: Option<Vec<(Name, Template)>>,
    /// `subject`, `correlation_id`, `group` and `content_type`.
    pub(super) fields: [(&'static str, Option<Template>); 4],
    pub(super) pool: Pool<Attached<Sender>>,
}

#[async_trait]
impl Sink for AmqpSink {
    async fn send(&self, batch: &[Outgoing], host: &dyn Host) -> Vec<Outcome> {
        host.take_over_timeout();
        let (mut secrets, limits) = (host.secrets(), host.limits());
        let mut sender = self.pool.turn().await;
        let deadline = Deadline::start(&batch[0].delivery);
        let connect = async {
            let login = self.broker.server.login(&mut secrets, limits)?;
            sender.connect(self.broker.sender(&login)).await
        };
        let mut connected = before_sending(deadline, connect).await;

        let mut sent = Vec::new();
        for outgoing in batch {
            let send = async {
                let message =
                    self.message(outgoing, &mut secrets, limits).map_err(Failure::permanent)?;
                connected.clone()?;
                deadline.limit(sender.link.send_batchable(message)).await?.map_err(lost)
            };
            let result = send.await;
            // Part of that message may be on the link, and no other may follow a part.
            if let Err(failure @ Failure { kind: FailureKind::Unknown, .. }) = &result {
                connected = Err(transient(&failure.reason));
            }
            sent.push(result);
        }
        let (mut outcomes, mut is_sound) = (Vec::new(), connected.is_ok());
        for answer in sent {
            let judge = async { judge(deadline.limit(answer?).await?.map_err(lost)?) };
            let judged = judge.await;
            is_sound &= judged.is_ok();
            outcomes.push(outcome(judged.map(|()| self.broker.to_string()), &secrets));
        }
        if is_sound {
            sender.keep();
        }
        outcomes
    }

    fn batch_max(&self) -> usize {
        BATCH_MAX
    }

    async fn probe(&self, probe: &mut Probe<'_>) -> Result<String, String> {
        let login =
            self.broker.server.login(&mut probe.secrets, probe.limits).map_err(|it| it.reason)?;
        self.broker.sender(&login).await.map_err(|it| it.reason)?.close().await;
        Ok(format!("{}, and may send to {}", login.describe(), self.broker.address))
    }
}

impl Target for AmqpSink {
    fn destination(
        &self,
        _: &Application,
        _: &Message,
        _: &mut Secrets<'_>,
        _: &Limits,
    ) -> Result<String, String> {
        Ok(self.broker.address.clone())
    }

    fn details(
        &self,
        application: &Application,
        message: &Message,
        secrets: &mut Secrets<'_>,
        limits: &Limits,
    ) -> Result<Map, String> {
        let (properties, fields) =
            application.render(message, secrets, limits, |it| self.render(message, it))?;
        let fields = self.fields.iter().zip(fields);
        let fields =
            fields.map(|((key, _), text)| ((*key).into(), text.map_or(Value::Null, Value::from)));
        Ok(fields.chain([("properties".into(), properties.into())]).collect())
    }
}

impl AmqpSink {
    /// The application properties, and the texts of the `fields`.
    fn render(
        &self,
        message: &Message,
        renderer: &Renderer<'_, '_>,
    ) -> Result<(Map, [Option<String>; 4]), String> {
        let cannot = |key: &str, why| format!("cannot make `{key}`: {why}");
        let is_ours =
            |name: &str| FIELDS.into_iter().chain(built_in_properties()).any(|it| it == name);
        let properties = match &self.properties {
            Some(templates) => (templates.iter())
                .map(|(name, it)| {
                    Ok((name.clone(), renderer.value(it).map_err(|why| cannot(name, why))?))
                })
                .collect::<Result<_, String>>()?,
            None => (message.properties().iter())
                .filter(|(name, _)| !is_ours(name))
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect(),
        };
        let mut fields = [const { None }; 4];
        for (text, (key, template)) in fields.iter_mut().zip(&self.fields) {
            let Some(template) = template else { continue };
            let field = field_text(renderer, template).map_err(|why| cannot(key, why))?;
            *text = field.as_deref().map(String::from);
        }
        Ok((properties, fields))
    }

    fn message(
        &self,
        Outgoing { delivery, message }: &Outgoing,
        secrets: &mut Secrets<'_>,
        limits: &Limits,
    ) -> Result<amqp::Message<Data>, String> {
        let application = &delivery.version.application;
        let (properties, [subject, correlation_id, group_id, content_type]) =
            application.render(message, secrets, limits, |it| self.render(message, it))?;
        let document = message.document_to_send().map_err(|it| it.to_string())?;
        let own = Properties {
            message_id: Some(delivery.idempotency_key().into()),
            content_type: Some(
                content_type
                    .unwrap_or_else(|| document.format().content_type(document.bytes()))
                    .into(),
            ),
            correlation_id: correlation_id.map(Into::into),
            subject,
            group_id,
            ..Properties::default()
        };
        Ok(amqp::Message::builder()
            .header(Header { durable: true, ..Header::default() })
            .properties(own)
            .application_properties(properties::to_send(&properties)?)
            .data(document.bytes().to_vec())
            .build())
    }
}

#[async_trait]
impl Reusable for Attached<Sender> {
    async fn is_alive(&mut self) -> bool {
        !self.session.is_ended() && self.link.on_detach().now_or_never().is_none()
    }
}

fn judge(outcome: amqp::Outcome) -> Result<(), Failure> {
    let error = match outcome {
        amqp::Outcome::Accepted(_) => return Ok(()),
        amqp::Outcome::Rejected(rejected) => rejected.error,
        _ => {
            return Err(transient(
                "the broker has given the message back, as when no queue is bound to the address",
            ));
        }
    };
    // RabbitMQ gives no reason when a queue is full.
    let Some(error) = error else {
        return Err(transient("the broker has rejected the message, as when its queue is full"));
    };
    let kind = kind_of(&error);
    let why = error.description.unwrap_or_else(|| format!("{:?}", error.condition));
    Err(Failure::new(kind, format!("the broker has rejected the message: {why}")))
}

fn kind_of(rejection: &definitions::Error) -> FailureKind {
    let mut info = rejection.info.iter().flat_map(|it| it.iter());
    let is_queue_down = info.any(|(key, value)| {
        key.as_str() == "reason"
            && matches!(value, AmqpValue::Symbol(it) if it.as_str() == "unavailable")
    });
    match &rejection.condition {
        // The message may be stored: a queue of RabbitMQ has gone down before it confirmed that, or
        // Service Bus has stopped waiting for its store.
        _ if is_queue_down => FailureKind::Unknown,
        ErrorCondition::Custom(it) if it.ends_with("timeout") => FailureKind::Unknown,
        // ActiveMQ's word for any fault of its own, such as one of its store.
        ErrorCondition::Custom(it) if it.as_str() == "failed" => FailureKind::Unknown,
        ErrorCondition::Custom(it) if it.ends_with("server-busy") => FailureKind::Transient,
        ErrorCondition::AmqpError(
            AmqpError::InternalError
            | AmqpError::ResourceLimitExceeded
            | AmqpError::ResourceLocked
            | AmqpError::UnauthorizedAccess,
        ) => FailureKind::Transient,
        _ => FailureKind::Permanent,
    }
}

fn lost(error: SendError) -> Failure {
    match error {
        SendError::MessageSizeExceeded(_) => {
            Failure::permanent(format!("the broker takes no message of this size: {error}"))
        }
        _ => Failure::new(
            FailureKind::Unknown,
            format!("lost the link to the broker: {}", describe(&error)),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The broker that the other tests run against gives no reasons.
    #[test]
    fn a_rejection_by_a_queue_that_is_down_or_late_leaves_the_outcome_unknown() {
        let kind = |condition, reason: &str| {
            let mut info = definitions::Fields::new();
            info.insert("reason".into(), AmqpValue::Symbol(reason.into()));
            kind_of(&definitions::Error { condition, description: None, info: Some(info.into()) })
        };
        let custom = |name: &str| ErrorCondition::Custom(name.into());
        assert_eq!(kind(AmqpError::PreconditionFailed.into(), "unavailable"), FailureKind::Unknown);
        assert_eq!(kind(AmqpError::PreconditionFailed.into(), ""), FailureKind::Permanent);
        assert_eq!(kind(AmqpError::ResourceLimitExceeded.into(), "maxlen"), FailureKind::Transient);
        assert_eq!(kind(custom("failed"), ""), FailureKind::Unknown);
        assert_eq!(kind(custom("com.microsoft:timeout"), ""), FailureKind::Unknown);
        assert_eq!(kind(custom("com.microsoft:server-busy"), ""), FailureKind::Transient);
    }
}
