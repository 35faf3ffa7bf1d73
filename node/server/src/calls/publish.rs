//! Publishing to a receive port, and waiting for a two-way port's reply.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use fermata_engine::{
    Chunk, Engine, Idempotency, PortId, Publication, Rejection, Reply, Trace, prepare_received,
};
use fermata_language::{Limits, MessageId, Name, Payload};
use fermata_proto::v1;
use futures::future::BoxFuture;
use tokio::time::{Instant, timeout_at};

use super::Call;
use crate::cluster::Leader;
use crate::partition::Waiting;
use crate::peer::Publish;
use crate::ports::{context, stages};
use crate::refusal::{Kind, Refusal};
use crate::telemetry::Refusals;

/// Above what any file system allows.
const FILE_NAME_BYTES_MAX: usize = 1024;
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
/// As good as for ever, and within what a clock can add.
const REPLY_TIMEOUT_MAX: Duration = Duration::from_secs(365 * 24 * 3600);

impl Call for Publish {
    type Answer = v1::PublishResponse;

    fn is_repeatable(&self) -> bool {
        self.idempotency_key.is_some()
    }

    fn after(self, spent: Duration) -> Self {
        Self {
            reply_timeout_ms: Some(self.timeout().saturating_sub(spent).as_millis() as u64),
            ..self
        }
    }

    async fn run(self, leader: &Arc<Leader>) -> Result<v1::PublishResponse, Refusal> {
        let deadline = Instant::now() + self.timeout().min(REPLY_TIMEOUT_MAX);
        leader.restoring.expect_not()?;
        leader.cluster.expect_disk(leader.partition)?;
        self.check_sizes(&leader.cluster.limits)?;
        let port = PortId::new(&*self.application, &*self.port);
        let catalog = leader.catalog.borrow().clone();
        let (application, definition) = catalog.receive_port(&port)?;
        if application.takes_interchanges(definition) {
            let home = port.partition(leader.cluster.partitions().await?);
            if home != leader.partition {
                return forward(leader, home, self).await;
            }
        }
        let is_two_way = definition.is_two_way;
        let publish = pin!(self.publish(leader, port, deadline));
        if is_two_way {
            leader.cluster.admission.serve_caller(deadline, publish).await
        } else {
            publish.await
        }
    }
}

/// Only the home of a port knows which interchanges it has seen.
fn forward(
    leader: &Leader,
    home: u32,
    publish: Publish,
) -> BoxFuture<'_, Result<v1::PublishResponse, Refusal>> {
    Box::pin(leader.cluster.call(home, publish))
}

async fn await_reply(
    mut waiting: Waiting,
    id: MessageId,
    deadline: Instant,
) -> Result<Reply, Refusal> {
    let reply = timeout_at(deadline, waiting.reply()).await.map_err(|_| {
        let advice = "to go on waiting, send it again with the same idempotency key";
        let message = format!("{id} is durable, but has no reply yet; {advice}");
        Refusal::new(Kind::ReplyTimeout, message)
    });
    reply?.ok_or_else(Refusal::interrupted)
}

impl Publish {
    fn timeout(&self) -> Duration {
        self.reply_timeout_ms.map_or(REPLY_TIMEOUT, Duration::from_millis)
    }

    fn check_sizes(&self, limits: &Limits) -> Result<(), Refusal> {
        if self.body.len() > limits.message_bytes {
            return Err(Refusal::too_large(limits));
        }
        if self.file_name.as_ref().is_some_and(|name| name.len() > FILE_NAME_BYTES_MAX) {
            let message = format!("a file's name has at most {FILE_NAME_BYTES_MAX} bytes");
            return Err(Refusal::bad_request(message));
        }
        Ok(())
    }

    async fn publish(
        self,
        leader: &Leader,
        port: PortId,
        deadline: Instant,
    ) -> Result<v1::PublishResponse, Refusal> {
        let room = leader.cluster.admission.intake.take(self.body.len())?;
        let (publication, callers) =
            (self.read(leader, port.clone()).await?, leader.callers.clone());
        let room = leader.write_ahead(Chunk::of_received(&publication.received), room).await?;
        // The room stays taken until the commit, even if the caller has gone away.
        let publish = move |engine: &mut Engine| {
            let published = engine.publish(publication)?;
            let waits = published.is_two_way && published.reply.is_none();
            Ok::<_, Rejection>((waits.then(|| callers.wait_for(published.id)), published, room))
        };
        let (waiting, published, room) = leader.call(publish).await??;
        if published.is_reworded {
            let note =
                format!("Duplicate: a request has the id of {}, and another body", published.id);
            leader.cluster.state::<Refusals>().note(&port, &note);
        }
        leader.pass(&published.fence).await?;
        if published.is_batch {
            leader.await_items(&port, published.id).await?;
        }
        drop(room);
        let reply = match waiting {
            Some(waiting) => Some(await_reply(waiting, published.id, deadline).await?),
            None => published.reply,
        };
        let reply = reply.map(|reply| match reply {
            Reply::Stalled(why) => Err(Refusal::new(Kind::NoReply, why)),
            Reply::Answered { status, headers, format, body } => Ok(v1::Reply {
                headers: headers.into_iter().collect(),
                status: status.into(),
                content_type: format.content_type(&body),
                body,
            }),
        });
        Ok(v1::PublishResponse {
            id: published.id.to_string(),
            duplicate: published.is_duplicate,
            reply: reply.transpose()?,
        })
    }

    async fn read(self, leader: &Leader, port: PortId) -> Result<Publication, Refusal> {
        let Self {
            body,
            charset,
            idempotency_key,
            file_name,
            traceparent,
            context,
            subject,
            is_key_an_id,
            ..
        } = self;
        let (catalog, cluster) = (leader.catalog.borrow().clone(), leader.cluster.clone());
        let (application, definition) = catalog.receive_port(&port)?;
        let (may_take_long, size) = (stages::may_take_long(application, definition), body.len());
        let read = move || {
            let (application, definition) = catalog.receive_port(&port)?;
            let idempotency = idempotency_key.map(|key| {
                Idempotency::new(&port, &key, &body).of_subject(&subject).of_event(is_key_an_id)
            });
            let payload = Payload { bytes: body, charset, context: context::decode(context) };
            let (file, unpack) = (file_name.map(Name::from), stages::unpack(&cluster));
            let received =
                application.receive(definition, &payload, file.as_ref(), &unpack, &cluster.limits);
            let received = received
                .for_caller(definition)
                .inspect_err(|it| cluster.state::<Refusals>().note(&port, &it.to_string()))?;
            let (received, trace) = (prepare_received(received), Trace::parse(&traceparent));
            Ok(Publication { port, received, idempotency, trace })
        };
        leader.cluster.admission.work(may_take_long, size, read).await
    }
}
