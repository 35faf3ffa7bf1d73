//! Publishing to a receive port, and waiting for a two-way port's reply.

use std::time::Duration;

use bytes::Bytes;
use bytesize::ByteSize;
use fermata_engine::{Engine, Idempotency, PortId, Publication, Rejection, Reply};
use fermata_language::{MessageId, Name};
use fermata_proto::v1;

use super::admission::Room;
use super::callers::Waiting;
use super::{Api, ApiError, Kind};
use crate::adapters::sized;

/// Above what any file system allows.
const FILE_NAME_BYTES_MAX: usize = 1024;
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Incoming {
    pub(super) port: PortId,
    pub(super) body: Bytes,
    pub(super) idempotency_key: Option<Bytes>,
    pub(super) file_name: Option<Name>,
    pub(super) reply_timeout: Option<Duration>,
}

impl Api {
    pub(super) async fn publish(
        &self,
        room: Room,
        incoming: Incoming,
    ) -> Result<v1::PublishResponse, ApiError> {
        self.expect_running()?;
        let timeout = incoming.reply_timeout.unwrap_or(REPLY_TIMEOUT);
        let (publication, is_two_way) = sized(incoming.body.len(), || self.read(incoming))?;
        let _seat = is_two_way.then(|| self.admission.caller()).transpose()?;
        let callers = self.callers.clone();
        // The room stays taken until the commit, even if the caller has gone away.
        let publish = move |engine: &mut Engine| {
            let published = engine.publish(publication)?;
            let waits = published.is_two_way && published.reply.is_none();
            Ok::<_, Rejection>((waits.then(|| callers.wait_for(published.id)), published, room))
        };
        let (waiting, published, room) = self.partition.call(publish).await??;
        room.vacate();
        let reply = match waiting {
            Some(waiting) => Some(self.await_reply(waiting, published.id, timeout).await?),
            None => published.reply,
        };
        let reply = reply.map(|reply| match reply {
            Reply::Stalled(why) => Err(ApiError::new(Kind::NoReply, "NoReply", why)),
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

    async fn await_reply(
        &self,
        mut waiting: Waiting,
        id: MessageId,
        timeout: Duration,
    ) -> Result<Reply, ApiError> {
        match tokio::time::timeout(timeout, self.stopping.run_until_cancelled(waiting.reply()))
            .await
        {
            Ok(reply) => reply.flatten().ok_or_else(ApiError::stopping),
            Err(_) => Err(ApiError::new(
                Kind::ReplyTimeout,
                "ReplyTimeout",
                format!(
                    "{id} is durable, but has no reply yet; to go on waiting, send it again with the same idempotency key"
                ),
            )),
        }
    }

    pub(super) fn too_large(&self) -> ApiError {
        let limit = ByteSize(self.limits.message_bytes as u64);
        let message =
            format!("the body is over the limit of {limit} for a message (--max-message)");
        ApiError::new(Kind::TooLarge, "TooLarge", message)
    }

    /// Also says whether the port is two-way.
    fn read(&self, incoming: Incoming) -> Result<(Publication, bool), ApiError> {
        let Incoming { port, body, idempotency_key, file_name, .. } = incoming;
        if body.len() > self.limits.message_bytes {
            return Err(self.too_large());
        }
        if file_name.as_ref().is_some_and(|name| name.len() > FILE_NAME_BYTES_MAX) {
            let message = format!("a file's name has at most {FILE_NAME_BYTES_MAX} bytes");
            return Err(ApiError::bad_request(message));
        }
        let catalog = self.partition.catalog();
        let (application, definition) = catalog.receive_port(&port)?;
        let idempotency = idempotency_key.map(|key| Idempotency::new(&port, &key, &body));
        let admitted = application.admit(definition, body, file_name.as_ref(), &self.limits)?;
        Ok((Publication { port, admitted, idempotency }, definition.is_two_way))
    }
}
