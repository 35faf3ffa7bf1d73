//! Publishing to a receive port, and waiting for a two-way port's reply.

use std::sync::Arc;
use std::time::Duration;

use fermata_engine::{Engine, Idempotency, PortId, Publication, Rejection, Reply, Trace};
use fermata_language::{MessageId, Name};
use fermata_proto::v1;

use super::Call;
use crate::adapters::xslt;
use crate::admission::Room;
use crate::partition::{Leader, Waiting};
use crate::peer::Publish;
use crate::refusal::{Kind, Refusal};

/// Above what any file system allows.
const FILE_NAME_BYTES_MAX: usize = 1024;
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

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
        let (admission, callers) = (&leader.cluster.admission, leader.callers.clone());
        leader.cluster.expect_disk(leader.partition)?;
        let room = admission.intake.take(self.body.len())?;
        let timeout = self.timeout();
        let (publication, _seat) = self.read(leader).await?;
        let port = publication.port.clone();
        // The room stays taken until the commit, even if the caller has gone away.
        let publish = move |engine: &mut Engine| {
            let published = engine.publish(publication)?;
            let waits = published.is_two_way && published.reply.is_none();
            Ok::<_, Rejection>((waits.then(|| callers.wait_for(published.id)), published, room))
        };
        let (waiting, published, room) = leader.call(publish).await??;
        leader.pass(&published.fence).await?;
        if published.is_batch {
            leader.await_items(&port, published.id).await?;
        }
        drop(room);
        let reply = match waiting {
            Some(waiting) => Some(await_reply(waiting, published.id, timeout).await?),
            None => published.reply,
        };
        let reply = reply.map(|reply| match reply {
            Reply::Stalled(why) => Err(Refusal::new(Kind::NoReply, "NoReply", why)),
            Reply::Answered { status, format, body } => Ok(v1::Reply {
                status: status.into(),
                content_type: format.content_type().into(),
                body,
            }),
        });
        Ok(v1::PublishResponse {
            id: published.id.to_string(),
            duplicate: published.is_duplicate,
            reply: reply.transpose()?,
        })
    }
}

async fn await_reply(
    mut waiting: Waiting,
    id: MessageId,
    timeout: Duration,
) -> Result<Reply, Refusal> {
    let reply = tokio::time::timeout(timeout, waiting.reply()).await.map_err(|_| {
        let advice = "to go on waiting, send it again with the same idempotency key";
        let message = format!("{id} is durable, but has no reply yet; {advice}");
        Refusal::new(Kind::ReplyTimeout, "ReplyTimeout", message)
    });
    reply?.ok_or_else(Refusal::interrupted)
}

impl Publish {
    fn timeout(&self) -> Duration {
        self.reply_timeout_ms.map_or(REPLY_TIMEOUT, Duration::from_millis)
    }

    /// Also takes a caller's place, if the port is two-way.
    async fn read(self, leader: &Leader) -> Result<(Publication, Option<Room>), Refusal> {
        let Self { application, port, body, idempotency_key, file_name, traceparent, .. } = self;
        let (port, limits) = (PortId::new(application, port), &leader.cluster.limits);
        if body.len() > limits.message_bytes {
            return Err(Refusal::too_large(limits));
        }
        if file_name.as_ref().is_some_and(|name| name.len() > FILE_NAME_BYTES_MAX) {
            let message = format!("a file's name has at most {FILE_NAME_BYTES_MAX} bytes");
            return Err(Refusal::bad_request(message));
        }
        let catalog = leader.catalog.borrow().clone();
        let (application, definition) = catalog.receive_port(&port)?;
        let seat =
            definition.is_two_way.then(|| leader.cluster.admission.callers.take(0)).transpose();
        let seat = seat.map_err(|it| Refusal {
            message: "too many callers wait for a reply (--max-callers); try again".into(),
            ..it
        })?;
        let (size, file) = (body.len(), file_name.map(Name::from));
        let read = || {
            let idempotency = idempotency_key.map(|key| Idempotency::new(&port, &key, &body));
            let admitted =
                application.admit(definition, body, file.as_ref(), xslt::transform, limits);
            let admitted =
                admitted.inspect_err(|it| leader.refusals.note(&port, &it.to_string()))?;
            Ok((
                Publication { port, admitted, idempotency, trace: Trace::parse(&traceparent) },
                seat,
            ))
        };
        let has_xslt = application.stylesheet(definition.map.as_ref()).is_some();
        leader.cluster.admission.work(has_xslt, size, read).await
    }
}
