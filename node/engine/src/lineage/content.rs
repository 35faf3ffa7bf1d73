//! What a message says, as a hash.

use std::collections::BTreeMap;

use bytes::Bytes;
use fermata_language::Message;

use crate::ids::Id;

/// The properties that tell when a message came, and so differ if it is published again.
const OF_ARRIVAL: [&str; 2] = ["ReceivedAt", "BatchId"];

pub(crate) struct Content {
    /// Of its type, properties and body.
    pub(crate) digest: Id,
    /// It may quote the id of a message or an instance, which is new each time that work is done.
    pub(crate) has_ids: bool,
}

impl Content {
    pub(crate) fn of(message: &Message) -> Self {
        // Only a failed disk has no body, and then nothing more commits.
        let body = message.body().document().map(|it| it.bytes().clone()).unwrap_or_default();
        let properties: Vec<_> = (message.properties().iter())
            .filter(|(name, _)| !OF_ARRIVAL.contains(&&***name))
            .map(|(name, value)| (name, value.to_text().unwrap_or_default()))
            .collect();
        let parts = properties.iter().flat_map(|(name, text)| [name.as_bytes(), text.as_bytes()]);
        let parts = parts.chain([message.type_name().as_bytes(), &body]);
        Self { has_ids: parts.clone().any(has_id), digest: Id::hash(parts) }
    }
}

/// Whether an application's files name `ReceivedAt` anywhere. Saying so in vain does little harm.
pub(crate) fn names_arrival_time(files: &BTreeMap<String, Bytes>) -> bool {
    files.values().any(|file| memchr::memmem::find(file, b"ReceivedAt").is_some())
}

fn has_id(bytes: &[u8]) -> bool {
    memchr::memchr_iter(b'_', bytes)
        .any(|at| bytes[..at].ends_with(b"msg") || bytes[..at].ends_with(b"inst"))
}
