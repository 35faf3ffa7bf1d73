//! Takes messages from a broker, and accepts each only after its commit.
//!
//! A message that the broker delivers again is known by its id and its bytes. Some senders give
//! many messages one id, so the id alone would lose them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use fe2o3_amqp::Receiver;
use fe2o3_amqp::link::RecvError;
use fe2o3_amqp::link::delivery::{Delivery, DeliveryInfo};
use fe2o3_amqp::types::messaging::{AmqpValue, Body};
use fe2o3_amqp::types::primitives::Value;
use fermata_engine::PortId;
use futures::FutureExt;
use tokio::task::unconstrained;
use tokio::time::timeout;

use super::broker::{Attached, Broker, describe};
use super::properties;
use crate::header::charset_in;
use crate::own_files::NodeFiles;
use crate::probe::Probe;
use crate::source::{Batch, Item, Labels, Poll, Polled, Source, SourceConfig, Stop};

/// A poll ends when nothing has come for this long, and so shows that the queue is empty.
const SILENCE: Duration = Duration::from_millis(400);
/// It also ends after this long, so that the port's state is told.
const POLL_MAX: Duration = Duration::from_secs(1);
/// The broker may send this many messages ahead, or as many of the last batch's largest as fit the bytes.
const CREDIT_MAX: usize = 512;
const CREDIT_BYTES: usize = 16 << 20;
const CREDIT_AT_FIRST: u32 = 4;

#[async_trait]
impl SourceConfig for Broker {
    fn open(&self, _: &PortId, _: Arc<NodeFiles>) -> Box<dyn Source> {
        Box::new(AmqpSource { broker: self.clone(), attached: None, problem: None })
    }

    fn interval(&self) -> Duration {
        Duration::ZERO
    }

    fn labels(&self) -> Labels {
        Labels { failure_code: "BrokerFailed", items: "messages", place: self.to_string() }
    }

    async fn probe(&self, probe: &mut Probe<'_>) -> Result<String, String> {
        let login = self.server.login(&mut probe.secrets, probe.limits).map_err(|it| it.reason)?;
        self.receiver(&login).await.map_err(|it| it.reason)?.close().await;
        Ok(format!("{}, and may receive from {}", login.describe(), self.address))
    }
}

struct AmqpSource {
    broker: Broker,
    attached: Option<Attached<Receiver>>,
    /// Why a message is held unsettled. The broker has it back when the link closes.
    problem: Option<String>,
}

#[async_trait]
impl Source for AmqpSource {
    async fn poll(&mut self, poll: &mut Poll<'_>) -> Result<Polled, Stop> {
        let login = self.broker.server.login(&mut poll.secrets, poll.limits)?;
        let place = self.broker.to_string();
        let lost = |error: &(dyn std::error::Error + 'static)| {
            Stop::Failed(format!("lost the link to {place}: {}", describe(error)))
        };
        let link = match &mut self.attached {
            Some(attached) => &mut attached.link,
            absent => {
                let link = &mut absent.insert(self.broker.receiver(&login).await?).link;
                link.set_credit(CREDIT_AT_FIRST).await.map_err(|it| lost(&it))?;
                link
            }
        };
        let (began, mut is_empty) = (Instant::now(), false);
        while !is_empty && began.elapsed() < POLL_MAX {
            let (mut batch, mut taken, mut largest) = (Batch::new(&place), Vec::new(), 1);
            let mut next = timeout(SILENCE, link.recv()).await.ok();
            is_empty = next.is_none();
            while let Some(received) = next {
                let read = match received {
                    Ok(delivery) => item(delivery, poll.limits.message_bytes),
                    Err(RecvError::MessageDecode(error)) => {
                        Err(format!("a message cannot be decoded: {}", error.source))
                    }
                    Err(error) => return Err(lost(&error)),
                };
                match read {
                    Ok((info, item)) => {
                        largest = largest.max(item.bytes.len());
                        taken.push(info);
                        batch.push(item);
                    }
                    Err(why) => {
                        self.problem = Some(format!("MessageStuck: {why}; it stays in {place}"))
                    }
                }
                next = (!poll.is_full(&batch))
                    .then(|| unconstrained(link.recv()).now_or_never())
                    .flatten();
            }
            if !is_empty {
                // Credit is never taken back, since the broker may have used it.
                let credit = (CREDIT_BYTES / largest).clamp(1, CREDIT_MAX) as u32;
                link.set_credit(credit.max(link.credit())).await.map_err(|it| lost(&it))?;
                poll.flush(&mut batch).await?;
                link.accept_all(taken).await.map_err(|it| lost(&it))?;
            }
        }
        Ok(Polled { is_empty, problem: self.problem.clone(), pause: None })
    }

    async fn release(&mut self) {
        self.problem = None;
        if let Some(attached) = self.attached.take() {
            attached.close().await;
        }
    }
}

fn item(delivery: Delivery<Body<Value>>, limit: usize) -> Result<(DeliveryInfo, Item), String> {
    let (info, message) = delivery.into_parts();
    let id =
        message.properties.as_ref().and_then(|it| it.message_id.as_ref()).map(properties::id_text);
    let name = || id.as_ref().map_or("a message".into(), |id| format!("the message {id:?}"));
    let content_type = message.properties.as_ref().and_then(|it| it.content_type.as_ref());
    let charset = match &message.body {
        Body::Data(_) | Body::Value(AmqpValue(Value::Binary(_))) => {
            content_type.and_then(|it| charset_in(it)).map(String::from)
        }
        _ => Some("utf-8".into()),
    };
    let bytes: Bytes = match message.body {
        Body::Empty | Body::Value(AmqpValue(Value::Null)) => Bytes::new(),
        Body::Data(sections) => {
            sections.into_iter().map(|it| it.0.into_vec()).reduce(joined).unwrap_or_default().into()
        }
        Body::Value(AmqpValue(Value::Binary(bytes))) => bytes.into_vec().into(),
        Body::Value(AmqpValue(Value::String(text))) => text.into(),
        Body::Value(AmqpValue(value)) => properties::structure(&value).to_string().into(),
        Body::Sequence(sections) => {
            let items = sections.into_iter().flat_map(|it| it.0).collect();
            properties::structure(&Value::List(items)).to_string().into()
        }
    };
    if bytes.len() > limit {
        let limit = bytesize::ByteSize(limit as u64);
        return Err(format!(
            "{} is over the limit of {limit} for a message (--max-message)",
            name()
        ));
    }
    let key = id.filter(|it| !it.is_empty()).map(|id| format!("{id} {}", blake3::hash(&bytes)));
    let properties =
        properties::received(message.properties.as_ref(), message.application_properties.as_ref());
    Ok((info, Item { bytes, charset, key, properties, ..Item::default() }))
}

fn joined(mut start: Vec<u8>, rest: Vec<u8>) -> Vec<u8> {
    start.extend(rest);
    start
}
