//! What a port remembers of the files that it has published and that are still in their folder.
//!
//! A file is known by its name, size and time. So one that is replaced is taken again, and one that
//! has only been added to is suspended, since its start has been published.

use std::collections::HashSet;

use bytes::Bytes;
use bytesize::ByteSize;
use jiff::{SignedDuration, Timestamp};
use prost::Message;

use super::large::{self, LargeFile};
use crate::source::{Batch, Item, Marks, Poll, Stop, mark_key};

/// A kept file is remembered for this long after it has gone, as its folder may only be unmounted.
const MISSED_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp {
    /// Nanoseconds since the Unix epoch.
    pub(crate) modified: i64,
    pub(crate) size: u64,
}

/// It is stored, so its tags never change.
#[derive(Clone, Message)]
pub(crate) struct FileMark {
    #[prost(int64, tag = "1")]
    modified: i64,
    #[prost(uint64, tag = "2")]
    size: u64,
    /// Of its bytes. Empty if it was too large to read, and must stay where it is.
    #[prost(bytes, tag = "3")]
    digest: Vec<u8>,
    /// The Unix time since when it has not been seen.
    #[prost(int64, optional, tag = "4")]
    missed_since: Option<i64>,
    /// In the marks of a [large file](large::keys): its survey or its progress, as JSON.
    #[prost(bytes, tag = "5")]
    pub(super) large: Vec<u8>,
}

/// The key of a file's mark.
pub(crate) fn key(folder: &str, name: &[u8]) -> u128 {
    mark_key(blake3::Hasher::new().update(folder.as_bytes()).update(&[0]).update(name))
}

impl FileMark {
    pub(crate) fn get(marks: &Marks, key: u128) -> Option<Self> {
        Self::decode(marks.get(&key)?.clone()).ok()
    }

    pub(crate) fn stamp(&self) -> Stamp {
        Stamp { modified: self.modified, size: self.size }
    }

    pub(crate) fn was_read(&self) -> bool {
        !self.digest.is_empty()
    }

    pub(crate) fn is_of(&self, bytes: &[u8]) -> bool {
        self.has_hash(blake3::hash(bytes))
    }

    pub(crate) fn has_hash(&self, hash: blake3::Hash) -> bool {
        self.digest == digest(hash)
    }

    pub(super) fn of_large(hash: blake3::Hash, large: Vec<u8>) -> Option<Bytes> {
        Self { digest: digest(hash), large, ..Self::default() }.note()
    }

    fn note(&self) -> Option<Bytes> {
        Some(self.encode_to_vec().into())
    }
}

fn digest(hash: blake3::Hash) -> Vec<u8> {
    hash.as_bytes()[..16].into()
}

/// A file's item, and the note for its mark. It has no `bytes` if it is over the `limit`.
pub(crate) fn take(
    (folder, name): (&str, &str),
    Stamp { modified, size }: Stamp,
    bytes: Option<Bytes>,
    earlier: Option<FileMark>,
    limit: u64,
) -> (Item, Option<Bytes>) {
    let mark = FileMark {
        modified,
        size,
        digest: bytes.as_deref().map(blake3::hash).map(digest).unwrap_or_default(),
        ..FileMark::default()
    };
    let unreadable = bytes.is_none().then(|| {
        format!("TooLarge: the file is over the limit of {} for a message (--max-message); it stays in {folder}", ByteSize(limit))
    });
    let bytes = bytes.unwrap_or_default();
    let is_start = |it: &FileMark| {
        let start =
            bytes.get(..it.size as usize).filter(|start| (1..bytes.len()).contains(&start.len()));
        it.missed_since.is_none() && start.is_some_and(|start| it.is_of(start))
    };
    let needs_repair = earlier.filter(is_start).map(|earlier| {
        format!(
            "FileGrew: {name} was written to after it was taken. Its first {} bytes were taken then, and this \
             message holds all {size}. Check what was sent, then resume this with a body of what is missing, or \
             terminate it",
            earlier.size
        )
    });
    (Item { name: name.into(), bytes, unreadable, needs_repair, ..Item::default() }, mark.note())
}

/// Publishes a large file, unless its mark shows that it or its start has been, and then commits
/// its mark. One that is refused stays where it is.
pub(crate) async fn take_large(
    folder: &str,
    key: u128,
    stamp: Stamp,
    file: &LargeFile,
    poll: &mut Poll<'_>,
) -> Result<(), Stop> {
    let earlier =
        FileMark::get(poll.marks, key).filter(|it| it.was_read() && it.missed_since.is_none());
    let published = match earlier {
        Some(it) if it.stamp() == stamp && it.has_hash(file.hash) => return Ok(()),
        Some(it)
            if (1..file.size).contains(&it.size)
                && it.has_hash(file.hash_of(it.size, poll).await?) =>
        {
            Err(format!(
                "FileGrew: {} was written to after its first {} bytes were taken",
                file.name, it.size
            ))
        }
        _ => file.publish(key, &[], poll).await?,
    };
    let digest = if published.is_ok() { digest(file.hash) } else { Vec::new() };
    let mut batch = Batch { marks: large::forget(key), ..Batch::new(folder) };
    batch.marks.push((
        key,
        FileMark { modified: stamp.modified, size: stamp.size, digest, ..FileMark::default() }
            .note(),
    ));
    if let Err(why) = published {
        batch.push(Item {
            name: file.name.clone(),
            unreadable: Some(format!("{why}; it stays in {folder}")),
            ..Item::default()
        });
    }
    poll.commit(batch).await.map(drop)
}

/// The changes to the marks after a look at the folder, which has found the files with these keys.
pub(crate) fn review(
    marks: &Marks,
    listed: &HashSet<u128>,
    keeps: bool,
) -> Vec<(u128, Option<Bytes>)> {
    let now = Timestamp::now().as_second();
    let change = |key: &u128| {
        let mark = FileMark::get(marks, *key)?;
        let missed_since = match (
            large::keys(*key).iter().chain([key]).any(|it| listed.contains(it)),
            mark.missed_since,
        ) {
            (true, None) => return None,
            (true, Some(_)) => None,
            (false, None) if keeps => Some(now),
            (false, Some(since)) if keeps && now - since < MISSED_FOR.as_secs() => return None,
            (false, _) => return Some((*key, None)),
        };
        Some((*key, FileMark { missed_since, ..mark }.note()))
    };
    marks.keys().filter_map(change).collect()
}
