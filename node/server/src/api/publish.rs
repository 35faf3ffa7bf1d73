//! Publishing to a receive port.

use std::sync::Arc;

use bytes::Bytes;
use bytesize::ByteSize;
use fermata_engine::{Idempotency, PortId, Publication, Published};
use fermata_language::Name;
use tokio::sync::OwnedSemaphorePermit;

use super::{Api, ApiError, Kind, off_thread};

/// Reading a body of up to this size takes less time than handing it to another thread.
const INLINE_BYTES_MAX: usize = 32 << 10;
/// Above what any file system allows.
const FILE_NAME_BYTES_MAX: usize = 1024;

pub(super) struct Incoming {
    pub(super) port: PortId,
    pub(super) body: Bytes,
    pub(super) idempotency_key: Option<Bytes>,
    pub(super) file_name: Option<Name>,
}

impl Api {
    pub(super) async fn publish(
        self: &Arc<Self>,
        room: OwnedSemaphorePermit,
        incoming: Incoming,
    ) -> Result<Published, ApiError> {
        let publication = if incoming.body.len() <= INLINE_BYTES_MAX {
            self.read(incoming)?
        } else {
            let api = self.clone();
            off_thread(move || api.read(incoming)).await?
        };
        self.call_admitted(room, move |engine| engine.publish(publication)).await
    }

    pub(super) fn too_large(&self) -> ApiError {
        let limit = ByteSize(self.limits.message_bytes as u64);
        let message =
            format!("the body is over the limit of {limit} for a message (--max-message)");
        ApiError::new(Kind::TooLarge, "TooLarge", message)
    }

    fn read(&self, incoming: Incoming) -> Result<Publication, ApiError> {
        let Incoming { port, body, idempotency_key, file_name } = incoming;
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
        let draft = application.admit(definition, body, &self.limits)?;
        Ok(Publication { port, draft, file_name, idempotency })
    }
}
