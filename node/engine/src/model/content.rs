//! Hashes of the content of messages and values, for lineages.

use fermata_language::{Body, BodyDigest, Map, Message, Name, NodeItems, Value};
use xxhash_rust::xxh3::xxh3_128;

use super::ids::Id;

/// The properties that tell when a message came, and so differ if it is published again.
const OF_ARRIVAL: [&str; 2] = ["ReceivedAt", "BatchId"];

#[derive(Default)]
pub(crate) struct Content {
    pub(crate) digest: Id,
    /// The content may quote the id of a message or an instance, which differs each time the work
    /// is done.
    pub(crate) has_ids: bool,
}

impl Content {
    /// Hashes a message's type, properties and body.
    pub(crate) fn of(message: &Message) -> Self {
        let mut content = Self::of_body(message.body());
        content.add(message.type_name().as_bytes());
        let properties = message.properties().iter();
        content.add_entries(properties.filter(|(name, _)| !OF_ARRIVAL.contains(&&***name)));
        content
    }

    pub(crate) fn of_map(map: &Map) -> Self {
        let mut content = Self::default();
        content.add_entries(map.iter());
        content
    }

    /// Hashes what has changed from `before` to `after`, leaving out times and ids.
    pub(crate) fn of_changes(before: &Value, after: &Value) -> Id {
        match after {
            _ if before == after => Id::default(),
            Value::Timestamp(_) => Id::default(),
            Value::Map(map) => map.iter().fold(Id::default(), |all, (name, value)| {
                let old = if let Value::Map(old) = before { old.get(name) } else { None };
                let change = Self::of_changes(old.unwrap_or(&Value::Null), value);
                chain(chain(all, hash(name.as_bytes())), change)
            }),
            Value::List(list) => {
                let old = if let Value::List(old) = before { Some(old) } else { None };
                list.iter().enumerate().fold(Id::default(), |all, (index, value)| {
                    let old = old.and_then(|old| old.get(index)).unwrap_or(&Value::Null);
                    chain(all, Self::of_changes(old, value))
                })
            }
            _ => {
                let mut content = Self::default();
                content.add_value(after);
                if content.has_ids { Id::default() } else { content.digest }
            }
        }
    }

    fn of_body(body: &Body) -> Self {
        let BodyDigest { hash, has_ids } = digest_of(body);
        Self { digest: Id::new(hash), has_ids }
    }

    fn add(&mut self, bytes: &[u8]) {
        self.digest = chain(self.digest, hash(bytes));
        self.has_ids |= has_id(bytes);
    }

    fn merge(&mut self, other: &Self) {
        self.digest = chain(self.digest, other.digest);
        self.has_ids |= other.has_ids;
    }

    fn add_entries<'a>(&mut self, entries: impl Iterator<Item = (&'a Name, &'a Value)>) {
        for (name, value) in entries {
            self.add(name.as_bytes());
            self.add_value(value);
        }
    }

    fn add_value(&mut self, value: &Value) {
        let mut inner = Self::default();
        match value {
            Value::Null => {}
            Value::Bytes(bytes) => inner.add(bytes),
            Value::List(list) => list.iter().for_each(|item| inner.add_value(item)),
            Value::Map(map) => inner = Self::of_map(map),
            Value::Message(message) => inner = Self::of(message),
            Value::Nodes(nodes) => match &nodes.items {
                NodeItems::Elements { body, ordinals } => {
                    inner = Self::of_body(body);
                    ordinals.iter().for_each(|it| inner.add(&it.to_be_bytes()));
                }
                NodeItems::Attributes(all) => all.iter().for_each(|it| inner.add(it.as_bytes())),
            },
            _ => return self.add(value.to_text().unwrap_or_default().as_bytes()),
        }
        self.merge(&inner);
    }
}

/// XXH3, since every message is hashed several times. A digest only has to tell one content from
/// another at the same place in the same work: the keys themselves are derived with BLAKE3.
fn hash(bytes: &[u8]) -> Id {
    Id::new(xxh3_128(bytes))
}

fn chain(first: Id, second: Id) -> Id {
    hash([first, second].map(Id::to_bytes).as_flattened())
}

/// A body is hashed once, and the digest is stored with each reference to it. Only a body that an
/// earlier release has stored is loaded for this.
pub(crate) fn digest_of(body: &Body) -> BodyDigest {
    body.digest_or(|| {
        // A body is missing only if the disk has failed, and then nothing more commits.
        let bytes = body.document().map(|it| it.bytes().clone()).unwrap_or_default();
        BodyDigest { hash: xxh3_128(&bytes), has_ids: has_id(&bytes) }
    })
}

/// Looks for `msg_` or `inst_` and a whole ULID, so a name such as `msg_type` is none.
fn has_id(bytes: &[u8]) -> bool {
    let is_digit = |it: &u8| matches!(it, b'0'..=b'9' | b'a'..=b'z') && !b"ilou".contains(it);
    memchr::memchr_iter(b'_', bytes).any(|at| {
        (bytes[..at].ends_with(b"msg") || bytes[..at].ends_with(b"inst"))
            && (bytes[at + 1..].first_chunk::<{ ulid::ULID_LEN }>())
                .is_some_and(|ulid| ulid[0] <= b'7' && ulid.iter().all(is_digit))
    })
}
