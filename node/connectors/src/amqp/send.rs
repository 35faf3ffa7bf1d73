//! Sends durable messages to a broker, and waits for its word on each.

use async_trait::async_trait;
use fe2o3_amqp::Sender;
use fe2o3_amqp::link::SendError;
use fe2o3_amqp::types::definitions::{AmqpError, ErrorCondition};
use fe2o3_amqp::types::messaging::{self as amqp, Data, Header, Properties};
use fermata_engine::{Failure, FailureKind, Outcome};
use fermata_language::{
    Application, Limits, Map, Message, Name, Renderer, Secrets, Target, Template, Value,
    built_in_properties,
};
use futures::FutureExt;

use super::broker::{Attached, Broker, describe};
use super::properties::{self, FIELDS};
use crate::net::{Pool, Reusable};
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
        let connected = before_sending(deadline, connect).await;

        let mut sent = Vec::new();
        for outgoing in batch {
            let send = async {
                let message =
                    self.message(outgoing, &mut secrets, limits).map_err(Failure::permanent)?;
                connected.clone()?;
                deadline.limit(sender.link.send_batchable(message)).await?.map_err(lost)
            };
            sent.push(send.await);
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
            *text = template
                .as_ref()
                .filter(|it| !matches!(renderer.value(it), Ok(Value::Null)))
                .map(|it| renderer.text(it))
                .transpose()
                .map_err(|why| cannot(key, why))?;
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
    let is_passing = match &error.condition {
        ErrorCondition::AmqpError(it) => matches!(
            it,
            AmqpError::InternalError
                | AmqpError::ResourceLimitExceeded
                | AmqpError::ResourceLocked
                | AmqpError::UnauthorizedAccess
        ),
        ErrorCondition::Custom(it) => {
            ["server-busy", "timeout"].iter().any(|end| it.ends_with(end))
        }
        _ => false,
    };
    let why = error.description.unwrap_or_else(|| format!("{:?}", error.condition));
    let kind = if is_passing { FailureKind::Transient } else { FailureKind::Permanent };
    Err(Failure::new(kind, format!("the broker has rejected the message: {why}")))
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
